import { Marked, type TokenizerExtension, type Tokens } from 'marked';

/** An invisible character that starts the second part of a block that was cut: as a heading, or as a fence's language. */
export const SEAM = '\u2063';
/** The fence language for code that was cut in the middle of a line. */
export const MID_LINE_SEAM: string = SEAM + SEAM;

/** 16 quote or list markers in a row are shown as text. A model stuck repeating "> " would nest a block for each. */
const DEEP_NESTING = /^(?: *(?:>|[-+*] |\d+[.)] )){16}/;

/** CommonMark does not close `**注意：**这样`, because it expects a space after the punctuation. */
const chineseStrong: TokenizerExtension = {
  name: 'chineseStrong',
  level: 'inline',
  tokenizer(source): Tokens.Strong | undefined {
    const [raw, text = ''] = /^\*\*(?!\s)([^*`\n]*[^*`\s])\*\*(?!\*)/.exec(source) ?? [];
    if (raw === undefined || !/[\p{Script_Extensions=Han}\uff01-\uff5e]/u.test(text)) return undefined;
    return { type: 'strong', raw, text, tokens: this.lexer.inlineTokens(text) };
  },
};

/** Markdown as models write it. HTML is not part of it: a tag is text like any other. */
export const markdown: Marked = new Marked({
  breaks: true,
  extensions: [chineseStrong],
  // Returning false leaves the work to marked, and undefined means that there is no such syntax.
  tokenizer: {
    html: () => undefined,
    tag: () => undefined,
    blockquote: (source) => (DEEP_NESTING.test(source) ? undefined : false),
    list: (source) => (DEEP_NESTING.test(source) ? undefined : false),
    // A single tilde is no strikethrough: Chinese writes ranges with it, as in "3~5 天".
    del: (source) => (source.startsWith('~~') ? false : undefined),
  },
  renderer: {
    // Loading an image would tell its host whatever the model put in the URL.
    image: ({ href, text }) => `<a href="${escapeHtml(href)}">${escapeHtml(text || href)}</a>`,
    checkbox: ({ checked }) => (checked ? '☑ ' : '☐ '),
    heading: ({ text }) => (text === SEAM ? '<span class="seam"></span>' : false),
    code({ text, lang = '' }) {
      const code = `<pre><code>${escapeHtml(text)}</code></pre>`;
      if (lang === SEAM) return `<figure class="code resumed">${code}</figure>`;
      if (lang === MID_LINE_SEAM) return `<figure class="code resumed mid-line">${code}</figure>`;
      return `<figure class="code"><figcaption>${escapeHtml(lang.replace(/\s.*/, ''))}</figcaption>${code}</figure>`;
    },
  },
});

/** The HTML of each top-level block, not yet sanitised. */
export function htmlOfBlocks(source: string): string[] {
  const blocks = unlessTooDeep(() => markdown.lexer(source).map((token) => markdown.parser([token])));
  return blocks ?? [`<pre>${escapeHtml(source)}</pre>`];
}

/** marked recurses for each level of nesting, so a text can overflow the stack. */
export function unlessTooDeep<Result>(parse: () => Result): Result | undefined {
  try {
    return parse();
  } catch {
    return undefined;
  }
}

function escapeHtml(text: string): string {
  return text.replace(/[&<>"]/g, (character) => `&#${character.charCodeAt(0)};`);
}
