import { expect, test } from 'vitest';
import { cleanUpAfterEach, listen, SECRET, startRelay } from '../support/relay.ts';

cleanUpAfterEach();

test.each([
  ['', '/'],
  ['/a/b', '/a/b/'],
  ['/a/b', '/a/b'],
])('serves the page and its assets with no token (base path "%s", at %s)', async (basePath, path) => {
  const { url } = await startRelay({}, { basePath, jwt: { secret: SECRET } });
  const page = await fetch(url + path);
  expect(page.url).toBe(`${url}${basePath}/`);
  expect(Object.fromEntries(page.headers)).toMatchObject({
    'content-type': 'text/html; charset=utf-8',
    'cache-control': 'no-store',
    'content-security-policy': expect.stringMatching(/^default-src 'none'; script-src 'self';.*img-src 'self';/),
  });

  const links = [...(await page.text()).matchAll(/(?:src|href)="(.*?)"/g)].map(([, link]) => new URL(link, page.url));
  const assets = await Promise.all(links.map((link) => fetch(link)));
  const types = assets.map(({ headers }) => headers.get('content-type').split(';')[0]);
  expect(types.sort()).toEqual(['image/svg+xml', 'text/css', 'text/javascript']);
  for (const { headers } of assets) expect(headers.get('cache-control')).toContain('immutable');
  expect(await (await fetch(new URL('licenses.txt', page.url))).text()).toMatch(/dompurify.*marked.*preact/s);
});

test('adds the slash where a framework has taken the base path off, as Express does', async () => {
  const { relay } = await startRelay();
  const url = await listen((request, response) =>
    relay.handle(Object.assign(request, { originalUrl: request.url, url: request.url.slice(3) || '/' }), response),
  );
  expect(await fetch(`${url}/ai`)).toMatchObject({ status: 200, url: `${url}/ai/` });
});

test.each(['absent.js', '..%2F..%2Findex.js', `${'a'.repeat(300)}.js`])('has no asset %#', async (name) => {
  const { send } = await startRelay();
  expect((await send('GET', `/assets/${name}`)).status).toBe(404);
});
