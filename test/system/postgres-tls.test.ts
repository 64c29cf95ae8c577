import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { createPool } from '../../src/store/postgres-pool.ts';
import { runPostgresTool, startPostgres } from '../support/postgres.js';
import { cleanUp, scratchFolder } from '../support/processes.js';

const IS_ENCRYPTED = 'select ssl from pg_stat_ssl where pid = pg_backend_pid()';
const urls = {};
const roots = {};

function certify(name) {
  const [cert, key] = ['crt', 'key'].map((suffix) => join(scratchFolder(), `server.${suffix}`));
  const subject = ['-subj', `/CN=${name}`, '-addext', `subjectAltName=DNS:${name}`];
  const kind = ['-x509', '-nodes', '-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:prime256v1'];
  execFileSync('openssl', ['req', ...kind, ...subject, '-out', cert, '-keyout', key], { stdio: 'ignore' });
  return { cert, key };
}

beforeAll(async () => {
  const { cert, key } = certify('localhost');
  Object.assign(roots, { right: cert, wrong: certify('other').cert });
  const secure = await startPostgres({
    'server.crt': readFileSync(cert),
    'server.key': readFileSync(key),
    'postgresql.auto.conf': 'ssl = on',
    'pg_hba.conf': [
      'hostnossl test_2 all all reject',
      'hostssl test_3 all all reject',
      'host all all 127.0.0.1/32 trust',
    ].join('\n'),
  });
  for (const name of ['either', 'only TLS', 'only plain']) urls[name] = await secure.createDatabase();
  urls['either, by name'] = urls.either.replace('127.0.0.1', 'localhost');
  urls['no TLS'] = await (await startPostgres()).createDatabase();
});
afterAll(() => cleanUp());

async function withTokenwire(url) {
  const pool = createPool(url, {});
  try {
    const client = await pool.connect();
    return (await client.query(IS_ENCRYPTED).finally(() => client.release())).rows[0].ssl;
  } finally {
    await pool.end();
  }
}

const withLibpq = async (url) => (await runPostgresTool('psql', ['-XAtc', IS_ENCRYPTED, url])).trim() === 't';

test.each(['', 'disable', 'allow', 'prefer', 'require', 'verify-ca', 'verify-full', 'nonsense'])(
  'sslmode=%s connects, encrypts and refuses just as psql does',
  async (sslmode) => {
    const [ours, theirs] = [{}, {}];
    for (const [server, base] of Object.entries(urls)) {
      for (const root of ['none', 'right', 'wrong']) {
        const parameters = Object.entries({ sslmode, sslrootcert: roots[root] }).filter(([, value]) => value);
        const url = `${base}?${new URLSearchParams(parameters)}`;
        ours[`${server}, ${root}`] = await withTokenwire(url).catch(() => 'refused');
        theirs[`${server}, ${root}`] = await withLibpq(url).catch(() => 'refused');
      }
    }
    expect(ours).toEqual(theirs);
    expect(Object.values(theirs).some((outcome) => outcome !== 'refused')).toBe(sslmode !== 'nonsense');
  },
);
