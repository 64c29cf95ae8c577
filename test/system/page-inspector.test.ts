import { expect, test } from 'vitest';
import { scratchFile } from '../support/processes.js';
import { SECRET, startRelay } from '../support/relay.ts';
import { STOP, says } from '../support/streams.ts';
import { answersOn, ask, button, eventually, openPage, textsOf, useBrowser } from './page.ts';

useBrowser();

const factsOn = (page) => eventually(() => textsOf(page.locator('dd')));
const alertOn = (page) => eventually(() => page.getByRole('alert').textContent());
const choose = (page, content) => page.locator('[type=file]').setInputFiles(scratchFile('capture.sse', content));

async function openInspector() {
  const { url } = await startRelay({}, { jwt: { secret: SECRET } });
  return openPage(`${url}/#/inspect`);
}

test('a capture needs no token, and shows its dialect, its answer and the line at which it broke', async () => {
  const page = await openInspector();
  const capture = `HTTP/2 200\ncontent-type: text/event-stream\n\n${says('你好', '!')}data: {"choices":\n\n${STOP}`;
  await page.getByRole('textbox').fill(capture);
  await alertOn(page).toMatch(/^Line 8 .*not valid JSON/);
  await factsOn(page).toEqual(['openai-chat', 'malformed', '3', expect.any(String)]);
  await answersOn(page).toEqual(['你好!']);
  expect(await textsOf(page.locator('.excerpt [aria-current=true] code'))).toEqual(['data: {"choices":']);

  const saved = `\ufeff${`HTTP/2 200\n\n${says('dropped')}${STOP}`.replace(/\n+/g, '\r\n')}`;
  const dataTransfer = await page.evaluateHandle((text) => {
    const transfer = new DataTransfer();
    transfer.items.add(new File([text], 'saved.txt'));
    return transfer;
  }, saved);
  await page.dispatchEvent('main', 'drop', { dataTransfer });
  await answersOn(page).toEqual(['dropped']);
  expect(await page.getByRole('alert').count()).toBe(0);
});

test('a capture that is not UTF-8, or is too large, is told so', async () => {
  const page = await openInspector();
  await choose(page, Buffer.from(says('a', '\xc4\xe3\xba\xc3') + STOP, 'latin1'));
  await alertOn(page).toMatch(/^Line 3 .*not UTF-8/);
  await choose(page, Buffer.alloc(65 * 2 ** 20));
  await alertOn(page).toMatch(/65 MiB, and the limit is 64 MiB/);
});

test('100,000 events can be paged and filtered', async () => {
  const page = await openInspector();
  await choose(page, Array.from({ length: 100_000 }, (_, index) => says(`w${index} `)).join('') + STOP);
  await factsOn(page).toContain('100,001');
  await page.getByLabel('Type').selectOption('text');
  await button(page, 'Last').click();
  await eventually(() => textsOf(page.locator('tbody tr:last-child td'))).toEqual([
    '100000',
    '199999',
    'text',
    '"w99999 "',
  ]);
});

test('a run shows its first token, its stall and its events, by link or from the picker', async () => {
  const { url } = await startRelay({ script: ['one ', 'two ', { waitMs: 1200 }, 'three'] });
  const page = await openPage(url);
  await ask(page, 'Count');
  await page.getByRole('link', { name: 'Inspect', exact: true }).click();
  await page.getByRole('img', { name: 'Tokens over time' }).waitFor();
  const link = page.url();

  await page.goto(`${url}/#/inspect/run`);
  await page.getByText('Pick a run').waitFor();
  await page.getByLabel('Session').selectOption({ label: 'Count' });
  await page.waitForURL(link);
  await page.reload();
  await eventually(() => textsOf(page.locator('.legend li'))).toEqual([
    expect.stringMatching(/^First token · \d/),
    expect.stringMatching(/^Stalls · [\d.]+ s after token 2$/),
  ]);
  await eventually(() => textsOf(page.locator('td:nth-child(2)'))).toEqual(['start', 'text', 'text', 'text', 'finish']);
  await answersOn(page).toEqual(['one two three']);

  await page.getByLabel('Or a run id').fill('absent');
  await page.keyboard.press('Enter');
  await alertOn(page).toMatch(/^There is no such run/);
});
