import { defineConfig } from "vitest/config";

export default defineConfig({
  test: { setupFiles: ["playhead-client/vitest"], testTimeout: 60_000 },
});
