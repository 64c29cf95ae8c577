import type { Emitter } from './engine/emitter.ts';
import { asNumber, asObject, asString, asWord, type JsonObject, parseJson } from './engine/json.ts';
import type { OpenCall } from './engine/tool-calls.ts';

/** Tells which call a Chat Completions tool delta belongs to. Providers omit, reuse and repeat both index and id. */
export class ChatToolCalls {
  readonly #out: Emitter;

  constructor(out: Emitter) {
    this.#out = out;
  }

  read(delta: JsonObject, isWhole: boolean): void {
    const out = this.#out;
    const body = asObject(delta.function ?? delta.custom);
    const index = asNumber(delta.index);
    const id = asWord(delta.id);
    const name = asString(body.name);
    const piece = out.stringify(body.arguments ?? body.input);

    if (delta.extra_content) out.extra('extra_content', { id, ...asObject(delta.extra_content) });
    const isAnonymous = id === '' && name === '';
    if (isAnonymous && (piece === '' || (index !== undefined && out.toolPiece(index, piece)))) return;

    let call = isWhole ? undefined : this.#continued(index, id, name, piece);
    if (call === undefined) {
      call = out.tools.open(id, name, piece);
    } else {
      call.id ||= id;
      if (name !== call.name) call.name += name;
      out.tools.append(call, piece);
    }
    out.tools.bind(call, index, call.id);
  }

  #continued(index: number | undefined, id: string, name: string, piece: string): OpenCall | undefined {
    const { tools } = this.#out;
    const byId = tools.find(id);
    const call = index === undefined ? (byId ?? tools.last) : tools.find(index);
    // Only a name opens a call: some servers give every piece a new id or index.
    if (name === '') return byId ?? call ?? (id === '' ? tools.last : undefined);
    if (call === undefined || call.name === '') return call;
    if (id !== '' && call.id !== '' && id !== call.id) return byId;
    if (name !== call.name) return call.hasArguments || index === undefined ? undefined : call;
    return piece.startsWith('{') && parseJson(call.arguments.toString()) !== undefined ? undefined : call;
  }
}
