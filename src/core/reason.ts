import { asObject, asString } from './json.ts';

/** Why something failed, in one line. It leaves out an error's other fields, where a driver may quote a user's row. */
export function reasonOf(error: unknown): string {
  const { message, code } = asObject(error);
  return (asString(error) || asString(message) || asString(code) || 'unknown error').split('\n')[0] as string;
}
