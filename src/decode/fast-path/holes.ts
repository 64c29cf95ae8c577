import { isObject } from '../../core/json.ts';
import type { Holes } from '../dialect.ts';

export function holesAt(holes: Holes | undefined, key: string): Holes | undefined {
  if (typeof holes !== 'object') return holes;
  return Object.hasOwn(holes, key) ? holes[key] : undefined;
}

/** An empty string is no hole: whether a piece is empty decides which field a dialect reads. */
export function isHole(value: unknown, holes: Holes | undefined): value is string | number {
  const varies = holes === true || holes?.[''] === true;
  return varies && (typeof value === 'number' || (typeof value === 'string' && value !== ''));
}

/** A cheap hash that is equal for payloads of one shape. Unlike shapes may collide. */
export function fingerprint(value: unknown, holes: Holes | undefined): number {
  let hash = 7;
  if (Array.isArray(value)) {
    for (const item of value) hash = mix(hash, fingerprint(item, holes));
  } else if (isObject(value)) {
    for (const key in value) hash = mix(mix(hash, key.length), fingerprint(value[key], holesAt(holes, key)));
  } else if (isHole(value, holes)) {
    hash = typeof value === 'string' ? 11 : 13;
  } else if (typeof value === 'string') {
    // Ids and counters differ at their ends.
    for (let index = Math.max(value.length - 8, 0); index < value.length; index++) {
      hash = mix(hash, value.charCodeAt(index));
    }
  } else {
    hash = (Number(value) * 1021) | 0;
  }
  return hash;
}

function mix(hash: number, value: number): number {
  return (Math.imul(hash, 0x01000193) + value) & 0x3fffffff;
}
