import { defineConfig } from 'vite';

// `tokenwire` resolves through the package's own exports, so `tsc` must have run first.
export default defineConfig({
  base: './',
  logLevel: 'warn',
  build: {
    outDir: '../dist/web',
    emptyOutDir: true,
    license: { fileName: 'licenses.txt' },
    // The content security policy allows no data: URLs.
    assetsInlineLimit: 0,
    modulePreload: false,
    reportCompressedSize: false,
  },
});
