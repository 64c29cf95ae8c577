export interface User {
  id: string;
  name?: string;
  /** The catalogs that the user may ask about, each as `<bbk>/<domain>`. */
  scopes?: readonly string[] | 'all';
}

/** The one user of a relay without auth. No token may claim this id. */
export const LOCAL_USER: User = { id: 'local', scopes: 'all' };

export function isGranted({ scopes }: User, scope: string): boolean {
  return scopes === 'all' || (Array.isArray(scopes) && scopes.includes(scope));
}
