import { asObject, asString, type JsonObject } from '../core/json.ts';
import { INLINE_DATA, type Message, partsOf } from '../core/messages.ts';

const ATTACHMENT_TYPES: ReadonlySet<unknown> = new Set([
  'file',
  'image_url',
  'input_audio',
  'video_url',
  'image',
  'document',
]);

const BYTE_ORDER_MARKS = new Map([
  ['fffe', 'utf-16le'],
  ['feff', 'utf-16be'],
]);

export function isAttachment({ type }: JsonObject): boolean {
  return ATTACHMENT_TYPES.has(type);
}

/**
 * The text of an inline `file` part, if it holds text. Its bytes decide, because browsers label source code and CSV
 * with all sorts of media types.
 */
export function textFileOf({ type, file }: JsonObject): string | undefined {
  const url = type === 'file' ? asString(asObject(file).file_data) : '';
  if (!url.startsWith('data:') || /^data:(?:application\/pdf|audio\/)/.test(url)) return undefined;
  const start = url.indexOf(',') + 1;
  try {
    if (!INLINE_DATA.test(url)) return decodeURIComponent(url.slice(start));
    const bytes = Buffer.from(url.slice(start), 'base64');
    const declared = /;\s*charset=([\w-]+)/i.exec(url.slice(0, start))?.[1];
    const encoding = BYTE_ORDER_MARKS.get(bytes.toString('hex', 0, 2)) ?? declared;
    const text = new TextDecoder(encoding, { fatal: true }).decode(bytes);
    return text.includes('\0') || text.startsWith('%PDF-') ? undefined : text;
  } catch {
    // Bytes that do not decode are no text.
    return undefined;
  }
}

/** OpenAI takes only PDFs as files, and most other servers take none. */
export function withFilesAsText(message: Message): Message {
  if (!Array.isArray(message.content)) return message;
  const content = partsOf(message).map((part) => {
    const text = textFileOf(part);
    if (text === undefined) return part;
    const name = asString(asObject(part.file).filename);
    return { type: 'text', text: name ? `${name}:\n${text}` : text };
  });
  return { ...message, content };
}
