import type { Emitter } from './engine/emitter.ts';
import { asNumber, asObject, asString, asWord, type JsonObject, parseJson } from './engine/json.ts';
import type { OpenCall } from './engine/tool-calls.ts';

/** Tells which call a Chat Completions tool delta belongs to. Providers omit, reuse and repeat both index and id. */
export class ChatToolCalls {
  readonly #out: Emitter;
  readonly #known = new Map<number | string, OpenCall>();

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

    let call = isWhole ? undefined : this.#continued(index, id, name, piece);
    if (call !== undefined) {
      call.id ||= id;
      if (name !== call.name) call.name += name;
      out.tools.append(call, piece);
    } else if (id !== '' || name !== '' || piece !== '') {
      call = out.tools.open(id, name, piece);
      if (index !== undefined) this.#known.set(index, call);
      if (id !== '') this.#known.set(id, call);
    }
    if (delta.extra_content) out.extra('extra_content', { id, ...asObject(out.own(delta.extra_content)) });
  }

  #continued(index: number | undefined, id: string, name: string, piece: string): OpenCall | undefined {
    const byId = id === '' ? undefined : this.#known.get(id);
    const call = index === undefined ? (byId ?? this.#out.tools.last) : this.#known.get(index);
    // Only a name opens a call: some servers give every piece a new id or index.
    if (name === '') return call === undefined ? (id === '' ? this.#unclaimed(piece) : byId) : (byId ?? call);
    if (call === undefined || call.name === '') return call;
    if (id !== '' && call.id !== '' && id !== call.id) return byId;
    if (name !== call.name) return call.hasArguments || index === undefined ? undefined : call;
    return piece.startsWith('{') && parseJson(call.arguments.toString()) !== undefined ? undefined : call;
  }

  /** A piece under an unknown index, with no id and no name, can only belong to the last call. */
  #unclaimed(piece: string): OpenCall | undefined {
    return piece === '' ? undefined : this.#out.tools.last;
  }
}
