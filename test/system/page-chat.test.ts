import { expect, test } from 'vitest';
import { StreamError } from '../../src/index.ts';
import { AGENT, SOURCE } from '../support/agent.ts';
import { callerOf, SECRET, startRelay, tokenFor } from '../support/relay.ts';
import {
  answersOn,
  ask,
  button,
  eventually,
  openPage,
  openTab,
  puppet,
  statusOn,
  textsOf,
  useBrowser,
} from './page.ts';

useBrowser();

/** A page in the middle of an answer that has come as far as "one". */
async function midAnswer(options = {}) {
  const model = puppet();
  const relay = await startRelay({}, { models: { main: model.produce }, ...options });
  const page = await openPage(relay.url + (options.basePath ?? ''));
  await ask(page, 'Count');
  await model.say('one');
  await answersOn(page).toEqual(['one']);
  return { model, relay, page };
}

test('a refresh carries on mid-answer, under a base path, and keeps the draft', async () => {
  const { model, page } = await midAnswer({ basePath: '/ai' });
  await page.getByRole('textbox').fill('And then');
  await page.reload();
  await model.say(' two');
  await answersOn(page).toEqual(['one two']);
  await model.end();
  await statusOn(page).toBe('Completed');
  expect(await page.getByRole('textbox').inputValue()).toBe('And then');
  expect(model.runs).toHaveLength(1);
});

test("shows an agent's steps, results and sources, live and from history", async () => {
  const trap = { ...SOURCE, id: 't', url: 'javascript:alert(1)', title: 'Trap' };
  const main = async (_, emit) => {
    for (const event of [...AGENT, trap]) emit(event);
  };
  const page = await openPage((await startRelay({}, { models: { main } })).url);
  await ask(page, 'Is it cold?');
  for (const isLive of [true, false]) {
    await statusOn(page).toBe('Completed');
    expect(await textsOf(page.locator('.question'))).toEqual(['Is it cold?']);
    await eventually(() => textsOf(page.locator('.answer p'))).toEqual(['Let me look.', 'It is cold.']);
    expect(await textsOf(page.locator('.turn summary'))).toEqual([
      'Tool call: look',
      'Tool call: look · failed',
      'Sources: 2',
    ]);
    expect(await textsOf(page.locator('.turn pre'))).toContain('no signal');
    expect(await textsOf(page.locator('.turn li a'))).toEqual(['Example']);
    if (isLive) await page.reload();
  }
});

test('going offline shows, and coming back loses and repeats nothing', async () => {
  const { model, page } = await midAnswer();
  await page.context().setOffline(true);
  await statusOn(page).toBe('Reconnecting…');
  await model.say(' two');
  await page.context().setOffline(false);
  await statusOn(page).toBe('Answering…');
  await model.say(' three');
  await answersOn(page).toEqual(['one two three']);
});

test('a second tab follows the answer, stops it for both, and sees the next question and the deletion', async () => {
  const { model, page } = await midAnswer();
  const second = await openTab(page.context(), page.url());
  await model.say(' two');
  await answersOn(second).toEqual(['one two']);
  await button(second, 'Stop').click();
  await statusOn(page).toBe('Stopped');

  await ask(page, 'Again');
  await model.say('three');
  for (const tab of [page, second]) await answersOn(tab).toEqual(['one two', 'three']);

  page.once('dialog', (dialog) => dialog.accept());
  await button(page, 'Delete “Count”').click();
  await page.getByText('Your sessions will appear here.').waitFor();
  await second.getByText('There is no such session').waitFor();
});

test('Stop ends the generation and keeps the partial answer', async () => {
  const { model, page } = await midAnswer();
  await button(page, 'Stop').click();
  await statusOn(page).toBe('Stopped');
  expect(model.runs[0].signal.aborted).toBe(true);
  await page.reload();
  await answersOn(page).toEqual(['one']);
  await statusOn(page).toBe('Stopped');
});

test('a failure names its cause, and a shutdown shows as an interruption', async () => {
  const { model, relay, page } = await midAnswer();
  await model.end(new StreamError({ code: 'provider', message: 'The model is overloaded' }));
  await eventually(() => page.getByRole('alert').textContent()).toMatch(/^Failed.*The model is overloaded/);
  await button(page, 'Ask again').click();
  await model.say('two');
  await answersOn(page).toEqual(['one', 'two']);
  await relay.relay.close();
  await statusOn(page).toMatch(/^Interrupted/);
});

test('a question that is refused goes back into the box', async () => {
  const { page } = await midAnswer({ limits: { maxRuns: 1 } });
  await page.getByRole('link', { name: 'New chat' }).click();
  await page.getByText('Ask anything').waitFor();
  await ask(page, 'One too many');
  await eventually(() => page.getByRole('alert').textContent()).toMatch(/not sent.*429/);
  expect(await page.getByRole('textbox').inputValue()).toBe('One too many');
});

test('Enter does not send during IME composition; the chosen model answers, with its reasoning folded', async () => {
  const model = puppet();
  const { url } = await startRelay({}, { models: { first: puppet().produce, second: model.produce } });
  const page = await openPage(url, { locale: 'zh-CN' });
  await page.getByLabel('模型').selectOption('second');
  await page.getByRole('textbox').fill('说');
  const input = await page.context().newCDPSession(page);
  await input.send('Input.imeSetComposition', { text: 'nihao', selectionStart: 5, selectionEnd: 5 });
  await input.send('Input.dispatchKeyEvent', { type: 'rawKeyDown', key: 'Enter', windowsVirtualKeyCode: 13 });
  await input.send('Input.insertText', { text: '你好' });
  await input.send('Input.dispatchKeyEvent', { type: 'rawKeyDown', key: 'Enter', windowsVirtualKeyCode: 229 });
  await page.keyboard.type('!');
  await page.keyboard.press('Enter');
  await model.say('先想一想', 'reasoning');
  expect(model.runs[0].input.messages).toEqual([{ role: 'user', content: '说你好!' }]);

  await page.getByText('正在思考…').waitFor();
  expect(await page.getByText('先想一想').isVisible()).toBe(false);
  await page.getByText('正在思考…').click();
  await page.getByText('先想一想').waitFor();
});

test('with auth on, it asks for a token, and sends it in no URL', async () => {
  const { url } = await startRelay({ script: 'Hello' }, { jwt: { secret: SECRET } });
  const token = await tokenFor('user-1');
  const page = await openPage(url);
  const urls = [];
  page.on('request', (request) => urls.push(request.url()));
  await page.getByLabel('Token').fill(await tokenFor('user-1', { exp: 1 }));
  await page.keyboard.press('Enter');
  await page.getByText('The token has expired').waitFor();
  await page.getByLabel('Token').fill(token);
  await page.keyboard.press('Enter');
  await ask(page, 'Hi');
  await answersOn(page).toEqual(['Hello']);
  expect((await callerOf(url, token).client.sessions()).sessions).toMatchObject([{ title: 'Hi' }]);
  expect([...urls, page.url()].join()).not.toContain(token);

  await page.reload();
  await answersOn(page).toEqual(['Hello']);
  await button(page, 'Sign out').click();
  await page.getByLabel('Token').waitFor();
  await answersOn(page).toEqual([]);
});

test('the view follows a growing answer until the user scrolls up', async () => {
  const { model, page } = await midAnswer();
  const position = () =>
    page.locator('.scroller').evaluate(({ scrollTop: top, scrollHeight, clientHeight }) => ({
      top,
      isAtEnd: top > 0 && scrollHeight - top - clientHeight < 2,
    }));
  await model.say('\n\nline'.repeat(100));
  await eventually(position).toMatchObject({ isAtEnd: true });
  await page.mouse.move(700, 300);
  await page.mouse.wheel(0, -100_000);
  await eventually(position).toMatchObject({ top: 0 });
  await model.say('\n\nlast');
  await page.getByText('last', { exact: true }).waitFor();
  expect(await position()).toMatchObject({ top: 0 });
  await button(page, 'Go to the latest message').click();
  await eventually(position).toMatchObject({ isAtEnd: true });
});

test('sessions and history come in pages, on a phone too', async () => {
  const { url, client } = await startRelay({ script: 'ok' });
  const questions = Array.from({ length: 25 }, (_, index) => `Question ${index}`);
  for (const question of questions) await client.ask(question, { sessionId: 'a:b@c' }).answer();
  await Promise.all(Array.from({ length: 30 }, () => client.ask('Other').answer()));

  const page = await openPage(url, { viewport: { width: 360, height: 700 }, hasTouch: true, isMobile: true });
  await button(page, 'Sessions').click();
  await button(page, 'Show more').click();
  await page.getByRole('link', { name: 'Question 0' }).click();
  await button(page, 'Show earlier messages').click();
  await eventually(() => textsOf(page.locator('.question'))).toEqual(questions);
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(360);
});
