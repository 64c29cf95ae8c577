import { asNumber, asObject, asString, asWord, type JsonObject, parseJson } from '../../core/json.ts';
import type { Emitter } from '../emitter.ts';
import type { OpenCall } from '../tool-calls.ts';

const MAX_NAME_LENGTH = 4096;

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
    const hasSameId = id !== '' && id === call?.id;
    const opensObject = name !== '' && piece.startsWith('{');
    const startsAgain =
      call !== undefined && opensObject && !(hasSameId && call.held) && out.tools.hasWholeArguments(call);
    if (call !== undefined && startsAgain && hasSameId) {
      // Some gateways send the call again, whole or in pieces.
      if (parseJson(piece) === undefined) out.tools.append(call, piece);
      else out.tools.restate(call, piece);
    } else if (call === undefined || startsAgain) {
      call = out.tools.open(id, name, piece, delta.custom == null);
    } else {
      call.id ||= id;
      // A name comes in pieces, or again with each piece, or as all of it so far.
      call.name = name.startsWith(call.name) ? name : call.name + name;
      if (call.name.length > MAX_NAME_LENGTH)
        out.fail({
          code: 'too_large',
          message: `A tool's name is longer than the limit of ${MAX_NAME_LENGTH} characters`,
        });
      out.tools.append(call, piece);
    }
    out.tools.bind(call, index, call.id);
  }

  #continued(index: number | undefined, id: string, name: string, piece: string): OpenCall | undefined {
    const { tools } = this.#out;
    const byId = tools.find(id);
    const call = index === undefined ? (byId ?? tools.last) : tools.find(index);
    const hasOtherId = call !== undefined && id !== '' && call.id !== '' && id !== call.id;
    // Only a name opens a call: some servers give every piece a new id or index.
    if (name === '') return (hasOtherId ? byId : undefined) ?? call ?? (id === '' ? tools.last : byId);
    if (call === undefined) return byId?.name === name && /^\s*[^\s{]/.test(piece) ? byId : undefined;
    if (call.name === '') return call;
    if (hasOtherId) return byId;
    return name === call.name || (!call.hasArguments && index !== undefined) ? call : undefined;
  }
}
