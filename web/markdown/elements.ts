import DOMPurify, { type Config } from 'dompurify';

const ALLOWED = {
  ALLOWED_TAGS: [
    ...['p', 'h1', 'h2', 'h3', 'h4', 'h5', 'h6', 'blockquote', 'ul', 'ol', 'li', 'hr', 'figure', 'figcaption', 'pre'],
    ...['table', 'thead', 'tbody', 'tr', 'th', 'td', 'a', 'strong', 'em', 'del', 'code', 'br', 'span', 'section'],
  ],
  ALLOWED_ATTR: ['href', 'title', 'class', 'start', 'align'],
  ADD_URI_SAFE_ATTR: ['start', 'align'],
  ALLOWED_URI_REGEXP: /^(?:https?:\/\/|mailto:)/i,
  ALLOW_DATA_ATTR: false,
  ALLOW_ARIA_ATTR: false,
  RETURN_DOM_FRAGMENT: true,
} as const satisfies Config;

/** The only place where a string becomes elements. Blocks go through together, since each call builds a document. */
export function elementsOf(blocks: string[], copyLabel: string): ChildNode[][] {
  const html = blocks.map((block) => `<section>${block}</section>`).join('');
  const fragment = DOMPurify.sanitize(html, ALLOWED) ?? new DocumentFragment();
  for (const link of fragment.querySelectorAll('a')) Object.assign(link, { target: '_blank', rel: 'noreferrer' });
  for (const caption of fragment.querySelectorAll('figcaption')) {
    const properties = { type: 'button', className: 'quiet', textContent: copyLabel };
    caption.append(Object.assign(document.createElement('button'), properties));
  }
  return [...fragment.children].map((section) => [...section.childNodes]);
}

/** The whole text of the code block that holds this button, across the sections that it was cut into. */
export function codeOf(button: Element, answer: Element): string {
  const blocks = [...answer.querySelectorAll('.code')];
  const [first, ...later] = blocks.slice(blocks.findIndex((block) => block.contains(button)));
  let code = first?.querySelector('code')?.textContent ?? '';
  for (const block of later) {
    if (!block.matches('.resumed')) break;
    if (block.textContent) code += (block.matches('.mid-line') ? '' : '\n') + block.textContent;
  }
  return code;
}
