import { playwright } from '@vitest/browser-playwright';
import { defineConfig } from 'vitest/config';
import { findProgram, ROOT } from '../support/processes.js';

export default defineConfig({
  root: ROOT,
  optimizeDeps: { include: ['fast-check'] },
  test: {
    include: ['test/library/*.test.ts'],
    testTimeout: 60_000,
    browser: {
      enabled: true,
      headless: true,
      screenshotFailures: false,
      provider: playwright({ launchOptions: { executablePath: findProgram('chromium') } }),
      instances: [{ browser: 'chromium' }],
    },
  },
});
