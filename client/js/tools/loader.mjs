// Holds the hook of loading.cjs for those versions of Node that run it on a thread of its own.
import loading from "./loading.cjs";

export const load = async (url, context, next) => loading.adapted(url, await next(url, context));
