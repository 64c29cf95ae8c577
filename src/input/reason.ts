import { asObject, asString } from '../dialects/engine/json.ts';

/** The message alone: a driver's other fields may quote the row that failed. */
export function reasonOf(error: unknown): string {
  const { message, code } = asObject(error);
  return (asString(message) || asString(code) || 'unknown error').split('\n')[0] as string;
}
