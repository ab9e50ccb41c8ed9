"use strict";

const { AssertionError } = require("node:assert");

/** Playhead could not do its job. */
class PlayheadError extends Error {
  name = "PlayheadError";
}

/** A cassette is missing or cannot be read. */
class CassetteError extends PlayheadError {
  name = "CassetteError";
}

/** A replay differed from its recording. */
class MismatchError extends Error {
  name = "MismatchError";
}

const failedCheck = (message) => new AssertionError({ message, operator: "check" });

module.exports = { CassetteError, MismatchError, PlayheadError, failedCheck };
