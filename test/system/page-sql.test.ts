import { expect, test } from 'vitest';
import { serve } from '../support/processes.js';
import { startRelay } from '../support/relay.ts';
import { ask, button, clipboardOf, eventually, openPage, puppet, statusOn, textsOf, useBrowser } from './page.ts';

useBrowser();

const statesOn = (page) =>
  eventually(() => page.locator('[data-state]').evaluateAll((steps) => steps.map(({ dataset }) => dataset.state)));

test('tokenwire serve, with no settings, answers a question with its tables and SQL to copy', async () => {
  const page = await openPage((await serve({})).url);
  await page.getByRole('link', { name: 'NL2SQL' }).click();
  await button(page, 'Which 5 customers spent the most?').click();
  await statusOn(page).toBe('Completed');
  expect(await textsOf(page.locator('.steps .note'))).toEqual(Array(3).fill(expect.stringMatching(/^Done · \d/)));
  expect(await textsOf(page.getByLabel('Chosen tables').locator('li'))).toContain('sample_shop.customers');
  await button(page, 'Copy').click();
  await button(page, 'Copied').waitFor();
  expect(await clipboardOf(page)).toMatch(/^SELECT \*\nFROM \S+\nLIMIT 10$/m);
});

test('SQL shows as it streams, and is not offered once it is stopped or has failed', async () => {
  const model = puppet();
  const main = async (input, emit, signal) =>
    /CREATE TABLE/.test(input.messages[0].content) ? model.produce(input, emit, signal) : undefined;
  const page = await openPage(
    `${(await startRelay({}, { models: { main }, catalogs: [{ source: ':sample:' }] })).url}/#/sql`,
  );
  await ask(page, '每个客户的订单数');
  await model.say('```sql\nSELECT count(*)\nFROM ');
  await eventually(() => page.locator('.sql').textContent()).toContain('SELECT count(*)');
  await statesOn(page).toEqual(['complete', 'complete', 'running']);
  await button(page, 'Stop').click();
  await statesOn(page).toEqual(['complete', 'complete', 'stopped']);
  await eventually(() => model.runs[0].signal.aborted).toBe(true);
  expect(await button(page, 'Copy').count()).toBe(0);

  await button(page, 'Send').click();
  await model.say('```sql\nDROP TABLE sample_shop.orders\n```');
  await model.end();
  await statesOn(page).toEqual(['complete', 'complete', 'failed']);
  await page.getByRole('alert').waitFor();
  expect(await button(page, 'Copy').count()).toBe(0);
});
