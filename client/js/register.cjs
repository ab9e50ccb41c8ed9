// For `node --import playhead-client/register`, which comes before a test's own imports.
"use strict";

require("./tools/loading.cjs").register();
require("./index.cjs");
