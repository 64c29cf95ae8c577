import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import type { ConnectionOptions } from 'node:tls';

/** False is no encryption. */
export type Tls = ConnectionOptions | false;

export interface TlsPlan {
  /** The URL without its TLS parameters, which `pg` would read by rules of its own. */
  url: string;
  first: Tls;
  /** What to try if the server refuses the first. */
  second?: Tls;
}

const MODES = ['disable', 'allow', 'prefer', 'require', 'verify-ca', 'verify-full'];

/** Reads `sslmode` and its files as libpq does: https://www.postgresql.org/docs/current/libpq-ssl.html */
export function planTls(location: string, env: NodeJS.ProcessEnv = process.env): TlsPlan {
  const [base = '', ...query] = location.split('?');
  const parameters = new URLSearchParams(query.join('?'));
  const take = (name: string): string | undefined => {
    const value = parameters.get(name);
    parameters.delete(name);
    return value || env[`PG${name.toUpperCase()}`] || undefined;
  };
  const [root, cert, key] = [
    take('sslrootcert') ?? usualFile('root.crt'),
    take('sslcert') ?? usualFile('postgresql.crt'),
    take('sslkey') ?? usualFile('postgresql.key'),
  ];
  // `ssl=true` is `pg`'s own way to ask for a certificate that is checked.
  const isChecked = ['true', '1'].includes(take('ssl') ?? '') || root === 'system';
  const mode = take('sslmode') ?? (isChecked ? 'verify-full' : 'prefer');
  if (!MODES.includes(mode)) throw new Error(`sslmode must be one of ${MODES.join(', ')}`);
  const url = parameters.size === 0 ? base : `${base}?${parameters}`;
  const isUnixSocket = /^[^/]*\/\/(?:[^/]*@)?%2f/i.test(base) || parameters.get('host')?.startsWith('/');
  if (mode === 'disable' || isUnixSocket) return { url, first: false };

  // Anyone can get a certificate from a public authority, so one proves nothing unless its name is checked.
  if (root === 'system' && mode !== 'verify-full') throw new Error('sslrootcert=system needs sslmode=verify-full');
  if (root === undefined && mode === 'verify-ca') throw new Error('sslmode=verify-ca needs sslrootcert');
  const tls: ConnectionOptions = {
    ca: root === 'system' ? undefined : read(root),
    cert: read(cert),
    key: read(key),
    rejectUnauthorized: root !== undefined || mode === 'verify-full',
    ...(mode !== 'verify-full' && { checkServerIdentity: () => undefined }),
  };
  if (mode === 'allow') return { url, first: false, second: tls };
  return { url, first: tls, second: mode === 'prefer' ? false : undefined };
}

function usualFile(name: string): string | undefined {
  const path = join(homedir(), '.postgresql', name);
  return existsSync(path) ? path : undefined;
}

function read(path: string | undefined): string | undefined {
  return path && readFileSync(path, 'utf8');
}
