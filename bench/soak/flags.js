import { parseArgs } from 'node:util';
import { STORES } from './stores.js';

/** Reads `--store`, and a positive number for each of the defaults. */
export function readFlags(defaults) {
  const options = Object.fromEntries(['store', ...Object.keys(defaults)].map((name) => [name, { type: 'string' }]));
  const { store = 'sqlite', ...numbers } = { ...defaults, ...parseArgs({ options }).values };
  if (!Object.hasOwn(STORES, store)) throw new Error(`--store must be one of: ${Object.keys(STORES).join(', ')}`);
  for (const name of Object.keys(numbers)) {
    numbers[name] = Number(numbers[name]);
    if (!(numbers[name] > 0)) throw new Error(`--${name} must be a positive number`);
  }
  return { store, ...numbers };
}
