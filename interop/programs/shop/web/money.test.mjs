import assert from "node:assert/strict";
import test from "node:test";

import { euros } from "./money.mjs";

test("shows cents", () => assert.equal(euros(1250), "12.50 EUR"));
test("shows nothing owed", () => assert.equal(euros(0), "0.00 EUR"));
