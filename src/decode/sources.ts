import type { SourceEvent } from '../core/events.ts';
import { asObject, asWord, type JsonObject } from '../core/json.ts';

/** Where OpenAI's chat, Gemini and Cohere nest what is cited. */
const WRAPPERS = ['url_citation', 'web', 'retrievedContext', 'maps', 'document'];
const URLS = ['url', 'uri', 'link', 'doc_url', 'document_uri'];
const TITLES = ['title', 'document_title', 'document_name', 'doc_name', 'name'];
const FILENAMES = ['filename', 'file_name'];
/** What tells a document that has no address from the others. */
const IDS = ['file_id', 'document_id', 'doc_id', 'source', 'id', 'document_index'];

/** Reads one provider's citation. Its id is its address if it has one, so a page that is cited twice has one id. */
export function sourceOf(citation: unknown): SourceEvent | undefined {
  const outer = typeof citation === 'string' ? { url: citation } : asObject(citation);
  // OpenAI marks a file that the model wrote in the same list.
  if (outer.type === 'file_path') return undefined;
  const cited: JsonObject = Object.assign({}, outer, ...WRAPPERS.map((name) => asObject(outer[name])));
  const first = (names: string[]): string | undefined => names.map((name) => asWord(cited[name])).find(Boolean);
  const [title, filename, documentId] = [first(TITLES), first(FILENAMES), first(IDS)];
  const url = first(URLS) ?? (/^https?:/.test(documentId ?? '') ? documentId : undefined);
  const id = url ?? documentId ?? filename ?? title;
  if (id === undefined) return undefined;
  return { type: 'source', id, ...(url && { url }), ...(title && { title }), ...(filename && { filename }) };
}
