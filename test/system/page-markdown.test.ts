import { expect, test } from 'vitest';
import { listen, startRelay } from '../support/relay.ts';
import { ask, button, clipboardOf, eventually, openPage, puppet, statusOn, textsOf, useBrowser } from './page.ts';

useBrowser();

const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));

/** A page that has shown this answer, streamed in pieces that end anywhere. */
async function answered(text, pageOptions = {}) {
  const script = text.match(/[\s\S]{1,197}/gu);
  const { url } = await startRelay({ script, intervalMs: 1 });
  const page = await openPage(url, pageOptions);
  await ask(page, 'Go');
  await statusOn(page).toBe('Completed');
  return page;
}

// Without the policy too, so that neither defence hides a hole in the other.
test.each([false, true])('hostile Markdown runs nothing and loads nothing (policy off: %s)', async (bypassCSP) => {
  const requests = [];
  const other = await listen((request, response) => response.end(String(requests.push(request.url))));
  const tags = [
    '<script>window.ran = 1</script>',
    `<img src="${other}/a" onerror="window.ran = 1">`,
    '<svg onload="window.ran = 1"><style>* { display: none }</style></svg>',
    `<iframe src="${other}/b"></iframe><link rel="stylesheet" href="${other}/c">`,
    '<code><b class="notice">bold</b></code>',
  ];
  const page = await answered(
    [
      ...tags,
      `![picture](${other}/d) [![nested](${other}/e)](${other}/f)`,
      '[bad](javascript:window.ran=1) [bad](JaVa&#115;cript:window.ran=1) [bad](data:text/html,x) [bad](/v1/models)',
      `[quoted](${other}/g 'x" onmouseover="window.ran = 1')`,
      '```"><img src=x>\n</code><script>window.ran = 1</script>\n```',
      `${'>'.repeat(3000)} deep`,
      `${'*'.repeat(1900)}deep${'*'.repeat(1900)}`,
      'The end',
    ].join('\n\n'),
    { bypassCSP },
  );
  const answer = page.locator('.answer');
  await answer.getByText('The end').waitFor();
  await answer.getByText('quoted').hover();
  for (const tag of tags) expect(await answer.textContent()).toContain(tag);
  expect(await answer.locator('script, img, svg, style, iframe, link, b, [onmouseover]').count()).toBe(0);
  expect(await answer.locator('a[href]:not([href^="http://127"][rel="noreferrer"])').count()).toBe(0);
  expect(await answer.getByRole('link', { name: 'picture' }).getAttribute('href')).toBe(`${other}/d`);
  expect([await page.evaluate(() => window.ran), requests]).toEqual([undefined, []]);
});

test('Chinese emphasis and ranges read as they were meant', async () => {
  const page = await answered('**注意：**需要3~5天或7~9天，~~不是~~ `a<b` &amp; **x**');
  expect(await page.locator('.answer p').innerHTML()).toBe(
    '<strong>注意：</strong>需要3~5天或7~9天，<del>不是</del> <code>a&lt;b</code> &amp; <strong>x</strong>',
  );
});

test('blocks too long for one section lose nothing, and look the same after a refresh', async () => {
  const code = [...times(400, (n) => `  # line ${n} *a* <b>${n % 3 ? '' : '\n'}`), 'x🌊'.repeat(3000), 'end'].join(
    '\n',
  );
  const items = times(500, (n) => `item ${n} of the list`);
  const sentences = times(300, (n) => `Sentence ${n} is **bold. Across** a stop.`);
  const page = await answered(
    [
      `- Run this:\n\n${`\`\`\`py\n${code}\n\`\`\``.replace(/^(?=.)/gm, '  ')}`,
      '# List',
      items.map((item) => `1. ${item}`).join('\n'),
      sentences.join(' '),
      `| n | m |\n|---|---|\n${times(500, (n) => `| ${n} | cell |`).join('\n')}`,
      times(400, (n) => `> quoted line ${n}`).join('\n'),
      'The end',
    ].join('\n\n'),
  );
  const answer = page.locator('.answer');
  await answer.getByText('The end').waitFor();
  const numbered = await answer
    .locator('ol > li:not(:has(.seam))')
    .evaluateAll((all) =>
      all.map((li) => [li.parentNode.start + [...li.parentNode.children].indexOf(li), li.textContent]),
    );
  expect(numbered).toEqual(items.map((item, index) => [index + 1, item]));
  expect((await textsOf(answer.locator('p', { hasText: /Sentence|bold|stop/ }))).join(' ')).toBe(
    sentences.join(' ').replaceAll('**', ''),
  );
  expect(await textsOf(answer.locator('td:first-child'))).toEqual(times(500, String));
  expect((await textsOf(answer.locator('blockquote'))).join().match(/quoted line/g)).toHaveLength(400);

  const streamed = await answer.innerHTML();
  await page.reload();
  await eventually(() => answer.innerHTML()).toBe(streamed);

  // As on a plain-HTTP origin.
  await page.evaluate(() => delete Navigator.prototype.clipboard);
  await button(answer, 'Copy').click();
  await button(answer, 'Copied').waitFor();
  expect(await clipboardOf(page)).toBe(code);
});

test.each([
  ['code block', '```\n', 'let x = 1;\n'],
  ['paragraph', '', '这是一个很长的句子。'],
  ['nested list', '- top\n', '  - an item\n'],
])('a token parses only the end of one huge %s, and keeps the selection', async (_, opening, unit) => {
  const model = puppet();
  const page = await openPage((await startRelay({}, { models: { main: model.produce } })).url);
  await ask(page, 'Go');
  await model.say(`${opening}${unit.repeat(2000)}  first`);
  await page.getByText('first').waitFor();
  await page.evaluate(() => {
    window.find('first', false, false, true);
    window.parsed = 0;
    const { parseFromString } = DOMParser.prototype;
    DOMParser.prototype.parseFromString = function (html, type) {
      window.parsed += String(html).length;
      return parseFromString.call(this, html, type);
    };
  });
  await model.say(' second');
  await page.getByText('second').waitFor();
  expect(await page.evaluate(() => window.parsed)).toSatisfy((length) => length > 0 && length < 8000);
  expect(await page.evaluate(() => String(getSelection()))).toBe('first');
});
