import { chromium } from 'playwright';
import { startMock } from '../dist/testing/index.js';
import { findProgram, later, serve, until } from '../test/support/processes.js';
import { percentile, table } from './report.js';

const TOKENS = 50_000;
/** About 2,500 tokens a second. */
const PAUSE_EVERY = 25;
const LAST_WORD = 'Finis';

const ANSWERS = {
  'Prose, lists and code':
    '## A heading|\n\n|Some| **bold**| and| `inline`| text|, 每个|词元|。|\n\n|- one|\n- two|\n\n|```js\n|let| x;|\n```|\n\n',
  'One code block': 'let| count| =| 1|;|\n',
  'One Chinese paragraph': '流式|响应|把|每个|词元|送到|用户|面前|，',
};

function scriptOf(name) {
  const words = ANSWERS[name].split('|');
  const steps = name === 'One code block' ? ['```js\n'] : [];
  for (let index = 0; index < TOKENS; index++) {
    steps.push(words[index % words.length]);
    if (index % PAUSE_EVERY === 0) steps.push({ waitMs: 10 });
  }
  return [...steps, ` ${LAST_WORD}`];
}

/** Runs in the page. */
function watchFrames() {
  globalThis.frameTimes = [];
  const onFrame = (time) => globalThis.frameTimes.push(time) && requestAnimationFrame(onFrame);
  requestAnimationFrame(onFrame);
}

async function measure(browser, name) {
  const mock = await startMock({ script: scriptOf(name) });
  later(mock.close);
  const page = await browser.newPage();
  await page.goto((await serve({ models: { bench: { url: mock.url } } })).url);
  // Not a Playwright locator, whose repeated walks over the whole answer would be measured too.
  const isShown = (word) => document.querySelector('.answer .markdown')?.lastChild.textContent.includes(word);
  const untilShown = () => until(() => page.evaluate(isShown, LAST_WORD), 'the last word');
  await page.locator('.composer textarea').fill('Go');
  await page.evaluate(watchFrames);
  await page.keyboard.press('Enter');
  await until(() => mock.requests[0], 'the request');
  await mock.requests[0].closed;
  const times = await page.evaluate(() => globalThis.frameTimes);
  await untilShown();

  const start = performance.now();
  await page.reload();
  await untilShown();
  const reloadMs = performance.now() - start;
  await page.close();
  const gaps = times.slice(1).map((time, at) => time - times[at]);
  return [name, ...[...[0.5, 0.99, 1].map((share) => percentile(gaps, share)), reloadMs].map(Math.round)];
}

export async function benchPage() {
  const browser = await chromium.launch({ executablePath: findProgram('chromium') });
  later(() => browser.close());
  const rows = [];
  for (const name of Object.keys(ANSWERS)) rows.push(await measure(browser, name));
  table('The page, with an answer of 50,000 tokens, in ms', ['', 'Frame p50', 'p99', 'Worst', 'Refresh'], rows);
}
