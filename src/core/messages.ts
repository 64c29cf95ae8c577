/** A chat message in OpenAI's form. Fields beyond these pass through. */
export interface Message {
  role: string;
  content?: string | unknown[] | null;
  tool_calls?: { id: string; type?: string; function?: { name: string; arguments: string } }[] | null;
  tool_call_id?: string;
}

/** The start of an image or a file that a message holds inline, with its media type. */
export const INLINE_DATA: RegExp = /^data:([\w/+.-]+);base64,/;

export function isInstruction({ role }: Message): boolean {
  return role === 'system' || role === 'developer';
}

/** The text of a message, without its images and other parts. */
export function textOf({ content }: Message): string {
  if (!Array.isArray(content)) return content ?? '';
  return content
    .map((part) => (part as { text?: unknown } | null)?.text)
    .filter((text) => typeof text === 'string')
    .join('\n');
}
