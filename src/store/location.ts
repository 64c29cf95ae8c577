/** Whether a database's location is a `postgres://` URL or a file. The error does not repeat it: it may hold a password. */
export function kindOf(location: string, what: string): 'postgres' | 'file' {
  if (/^postgres(?:ql)?:\/\//.test(location)) return 'postgres';
  if (/:\/\/|\b(?:host|password)=/.test(location))
    throw new Error(`${what} must be a path to a file, or a postgres:// URL.`);
  return 'file';
}
