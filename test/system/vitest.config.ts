import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: { include: ['test/system/*.test.ts'], fileParallelism: false, testTimeout: 90_000, hookTimeout: 60_000 },
});
