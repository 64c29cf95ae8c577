import { exportJWK, generateKeyPair, SignJWT, UnsecuredJWT } from 'jose';
import { describe, expect, test, vi } from 'vitest';
import { until } from '../support/processes.js';
import {
  callerOf,
  cleanUpAfterEach,
  errorOf,
  listen,
  readEvents,
  SECRET,
  startRelay,
  textOf,
  times,
  tokenFor,
} from '../support/relay.ts';

cleanUpAfterEach();

const statusOf = async (pending) => (await pending).status;
const statusWith = (url, token) => statusOf(callerOf(url, token).send('GET', '/v1/sessions'));

describe('with a JWT secret', () => {
  test('needs a signed token with a subject and an expiry, in a header', async () => {
    const { url, send } = await startRelay({}, { jwt: { secret: SECRET } });
    const good = await tokenFor('u');
    const bad = [
      'nonsense',
      await tokenFor('u', {}),
      await tokenFor('u', { exp: 1 }),
      await tokenFor(undefined),
      await tokenFor('u\0'),
      await tokenFor('u', undefined, `${SECRET}!`),
      new UnsecuredJWT({ sub: 'u', exp: 4e9 }).encode(),
    ];
    for (const token of [undefined, ...bad])
      expect(await statusOf(callerOf(url, token).send('GET', '/v1/sessions'))).toBe(401);
    expect(await statusOf(send('GET', `/v1/sessions?token=${good}&access_token=${good}`))).toBe(401);
    expect(await statusOf(callerOf(url, good).send('GET', '/v1/sessions'))).toBe(200);
    for (const probe of ['/healthz', '/readyz']) expect(await statusOf(send('GET', probe))).toBe(200);
  });

  test("allows for a signer's clock that is ahead, but never for an expired token", async () => {
    const { url } = await startRelay({}, { jwt: { secret: SECRET } });
    const now = Math.floor(Date.now() / 1000);
    const claims = [{ nbf: now + 30, exp: 4e9 }, { nbf: now + 600, exp: 4e9 }, { exp: now - 1 }];
    const statuses = await Promise.all(claims.map(async (set) => statusWith(url, await tokenFor('u', set))));
    expect(statuses).toEqual([200, 401, 401]);
  });

  test.each([{ scopes: ['1/a', '2/b'] }, { scope: '1/a 2/b' }, { scp: ['1/a'], scope: '2/b' }])(
    'takes scopes from %j',
    async (claims) => {
      let granted;
      const models = { m: async ({ user }) => void (granted = user.scopes.toSorted()) };
      const { url } = await startRelay({}, { jwt: { secret: SECRET }, models });
      await callerOf(url, await tokenFor('u', { exp: 4e9, ...claims }))
        .client.ask('q')
        .answer();
      expect(granted).toEqual(['1/a', '2/b']);
    },
  );

  test('a cookie reads events and does nothing else', async () => {
    const { url, send } = await startRelay({ script: 'hi' }, { jwt: { secret: SECRET } });
    const token = await tokenFor('u');
    const [{ runId }] = await readEvents(await callerOf(url, token).post({ input: 'q' }));
    const cookie = { cookie: `other=1; tokenwire_token=${token}` };
    expect(textOf(await readEvents(await send('GET', `/v1/runs/${runId}/events`, undefined, cookie)))).toBe('hi');
    for (const [method, path] of [
      ['POST', '/v1/runs'],
      ['POST', `/v1/runs/${runId}/cancel`],
      ['GET', '/v1/sessions'],
    ]) {
      expect(await statusOf(send(method, path, undefined, cookie))).toBe(401);
    }
  });

  test('a user has 8 runs at once', async () => {
    const { url } = await startRelay({ fault: { kind: 'stall' } }, { jwt: { secret: SECRET } });
    const { post } = callerOf(url, await tokenFor('u'));
    const statuses = await Promise.all(Array.from({ length: 9 }, () => statusOf(post({ input: 'q' }))));
    expect(statuses.sort()).toEqual([...Array(8).fill(200), 429]);
    expect(await statusOf(callerOf(url, await tokenFor('v')).post({ input: 'q' }))).toBe(200);
  });
});

test.each([{ jwt: { secret: SECRET } }, { authenticate: () => 'local' }])(
  'with auth, nobody is the local user (%#)',
  async (options) => {
    const { url } = await startRelay({}, options);
    const refusal = await errorOf(callerOf(url, await tokenFor('local')).send('GET', '/v1/sessions'));
    expect(refusal).toMatchObject({ status: 401, message: expect.stringContaining('without auth') });
  },
);

describe('with a JWKS', () => {
  async function newKey(kid) {
    const { publicKey, privateKey } = await generateKeyPair('ES256');
    const sign = (claims) =>
      new SignJWT({ sub: 'u', exp: 4e9, iss: 'us', aud: 'relay', ...claims })
        .setProtectedHeader({ alg: 'ES256', kid })
        .sign(privateKey);
    return { jwk: { ...(await exportJWK(publicKey)), kid }, sign, token: await sign({}) };
  }

  /** With no `keys`, the key server is down. */
  async function startWithKeys(keys) {
    const server = { keys, fetches: 0 };
    const jwksUrl = await listen((_, response) => {
      server.fetches++;
      response.writeHead(server.keys ? 200 : 500).end(JSON.stringify({ keys: server.keys }));
    });
    const { url } = await startRelay({}, { jwt: { jwksUrl, issuer: 'us', audience: 'relay' } });
    return { server, status: async (token) => statusWith(url, await token) };
  }

  test('checks issuer, audience and algorithm, once the key server is up', async () => {
    const { jwk, sign, token } = await newKey('1');
    const { server, status } = await startWithKeys(undefined);
    expect(await status(token)).toBe(503);
    server.keys = [jwk];
    await until(async () => (await status(token)) === 200, 'the keys to be fetched');
    const bad = [sign({ iss: 'them' }), sign({ aud: 'other' }), tokenFor('u', { exp: 4e9, iss: 'us', aud: 'relay' })];
    expect(await Promise.all(bad.map(status))).toEqual([401, 401, 401]);
  });

  test('keeps its keys through a day of outage, and does not fetch for each request', async () => {
    const [key, unknown] = await Promise.all(['1', '2'].map(newKey));
    const { server, status } = await startWithKeys([key.jwk]);
    await status(key.token);
    server.keys = undefined;
    using clock = vi.spyOn(Date, 'now').mockReturnValue(Date.now() + 3_600_000);
    for (const _ of times(5, String))
      expect([await status(key.token), await status(unknown.token)]).toEqual([200, 503]);
    expect(server.fetches).toBe(2);
    clock.mockReturnValue(Date.now() + 86_400_000);
    expect(await status(key.token)).toBe(503);
  });

  test('learns of a new key and drops a withdrawn one, but unknown keys cause few fetches', async () => {
    const [first, second] = await Promise.all(['1', '2'].map(newKey));
    const { server, status } = await startWithKeys([first.jwk]);
    expect([await status(first.token), await status(second.token), server.fetches]).toEqual([200, 401, 1]);
    server.keys = [second.jwk];
    using _clock = vi.spyOn(Date, 'now').mockReturnValue(Date.now() + 60_000);
    expect([await status(second.token), await status(first.token), server.fetches]).toEqual([200, 401, 2]);
  });
});
