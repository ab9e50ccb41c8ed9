// Gives a run's or a guard's variables to each child process and worker thread, whatever `env` it is started with.
"use strict";

const childProcess = require("node:child_process");
const { syncBuiltinESMExports } = require("node:module");
const threads = require("node:worker_threads");
const { IS_ENGINE } = require("./engine.cjs");

/** Gives each child the variables that `currentRun().childVariables` makes of its own, if there is a run. */
function cover(currentRun) {
  const { spawn } = childProcess.ChildProcess.prototype;
  childProcess.ChildProcess.prototype.spawn = function (options) {
    const run = currentRun();
    if (!run || options[IS_ENGINE]) return spawn.call(this, options);
    const own = Object.fromEntries((options.envPairs ?? []).map((pair) => pair.split(/=(.*)/s)));
    const envPairs = Object.entries(run.childVariables(own)).map((pair) => pair.join("="));
    return spawn.call(this, { ...options, envPairs });
  };

  const covered = (options) => ({
    ...options,
    env: currentRun().childVariables(options?.env ?? process.env),
  });
  for (const name of ["spawnSync", "execFileSync", "execSync"]) {
    const original = childProcess[name];
    childProcess[name] = function (command, ...rest) {
      // The list of arguments before the options may be left out.
      const at = Array.isArray(rest[0]) || (rest[0] == null && rest.length > 1) ? 1 : 0;
      if (currentRun()) rest[at] = covered(rest[at]);
      return original.call(this, command, ...rest);
    };
  }

  // A worker reads NODE_OPTIONS, and so loads the start-up file, only if it is given `env`.
  threads.Worker = class Worker extends threads.Worker {
    constructor(file, options) {
      super(file, currentRun() && options?.env !== threads.SHARE_ENV ? covered(options) : options);
    }
  };
  syncBuiltinESMExports();
}

module.exports = { cover };
