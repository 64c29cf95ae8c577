import { chromium } from 'playwright';
import { afterAll, afterEach, beforeAll, expect } from 'vitest';
import { findProgram, later, until } from '../support/processes.js';
import { cleanUpAfterEach } from '../support/relay.ts';

let browser;
/** Uncaught errors and breaches of the content security policy, which fail the test that caused them. */
const faults = [];

export function useBrowser() {
  cleanUpAfterEach();
  beforeAll(async () => {
    browser = await chromium.launch({ executablePath: findProgram('chromium') });
  });
  afterEach(() => expect(faults.splice(0)).toEqual([]));
  afterAll(() => browser.close());
}

export async function openPage(url, options = {}) {
  const context = await browser.newContext({ locale: 'en-US', ...options });
  later(() => context.close());
  context.setDefaultTimeout(10_000);
  context.on('weberror', (error) => faults.push(error.error().stack));
  context.on('console', (message) => /Content Security|Trusted/.test(message.text()) && faults.push(message.text()));
  return openTab(context, url);
}

export async function openTab(context, url) {
  const page = await context.newPage();
  await page.goto(url);
  return page;
}

/** A model whose every word the test gives. */
export function puppet() {
  const runs = [];
  const current = () => until(() => runs.find(({ isOver }) => !isOver), 'a run');
  const produce = (input, emit, signal) =>
    new Promise((resolve, reject) => {
      const run = { input, emit, signal, isOver: false };
      run.end = (error?) => {
        run.isOver = true;
        return error ? reject(error) : resolve();
      };
      signal.addEventListener('abort', () => run.end());
      runs.push(run);
    });
  return {
    runs,
    produce,
    say: async (text, type = 'text') => (await current()).emit({ type, text }),
    end: async (error?) => (await current()).end(error),
  };
}

export const eventually = (read) => expect.poll(read, { timeout: 10_000 });
export const button = (page, name) => page.getByRole('button', { name, exact: true });
export const textsOf = async (locator) => (await locator.allTextContents()).map((text) => text.trim());
export const answersOn = (page) => eventually(() => textsOf(page.locator('.answer')));
export const statusOn = (page) => eventually(() => page.getByRole('status').last().textContent());

export async function ask(page, question) {
  await page.locator('.composer textarea').fill(question);
  await page.keyboard.press('Enter');
}

export async function clipboardOf(page) {
  await page.context().grantPermissions(['clipboard-read']);
  const reader = await openTab(page.context(), page.url());
  return reader.evaluate(() => navigator.clipboard.readText());
}
