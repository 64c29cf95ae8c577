export interface User {
  id: string;
  name?: string;
  /** The catalogs that the user may ask about, each as `<bbk>/<domain>`. */
  scopes?: readonly string[] | 'all';
}

export function isGranted({ scopes }: User, scope: string): boolean {
  return scopes === 'all' || (Array.isArray(scopes) && scopes.includes(scope));
}
