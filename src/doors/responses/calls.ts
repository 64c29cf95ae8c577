import type { ToolCall, ToolDeltaEvent, ToolResultEvent } from '../../core/events.ts';
import type { ItemPrefix } from './ids.ts';
import { CallWriter, type ItemWriter, type Place, ServerCallWriter, type ToolType } from './item-writers.ts';

/** Adds an item to the output. */
export type AddItem = <Writer extends ItemWriter>(
  prefix: ItemPrefix,
  place: number | 'signed',
  make: (place: Place) => Writer,
) => Writer;

interface Call extends ToolCall {
  /** Among the answer's calls. */
  place: number;
  isComplete: boolean;
  /** Set once it is known to have run on the server, or to wait there for an approval. */
  isServers: boolean;
  /** How much of the arguments has gone out. */
  sent: number;
  writer?: CallWriter;
  serverWriter?: ServerCallWriter;
}

/**
 * Tells the client's calls from the server's. A call of a tool that the request declared is streamed. Any other is
 * held back, until a result shows that it ran on the server or the answer ends without one.
 */
export class Calls {
  /** Set if the server took a call that the client had already been shown as its own. */
  hasRetracted = false;
  awaitsApproval = false;
  readonly #declared: ReadonlyMap<string, ToolType>;
  readonly #addItem: AddItem;
  readonly #all: Call[] = [];
  /** The latest with each id, since some models use the same ids in every step. */
  readonly #byId = new Map<string, Call>();
  readonly #byIndex = new Map<number, Call>();
  #stepStart = 0;

  constructor(declared: ReadonlyMap<string, ToolType>, addItem: AddItem) {
    this.#declared = declared;
    this.#addItem = addItem;
  }

  get hasUnfinished(): boolean {
    return this.#all.some(({ isComplete, isServers }) => !isComplete && !isServers);
  }

  addPiece({ index, id, name, arguments: piece }: Omit<ToolDeltaEvent, 'type'>): void {
    const begun = this.#byIndex.get(index);
    const call = begun && !begun.isComplete ? begun : this.#find(id);
    this.#byIndex.set(index, call);
    this.#update(call, { id, name, arguments: call.arguments + piece });
    // Until real arguments come, the name may grow, the id may be missing and `{}` may be replaced.
    const isSettled = id !== '' && call.arguments !== '' && call.arguments !== '{}';
    if (isSettled && this.#declared.has(name)) this.#send(call, call.sent === 0 ? call.arguments : piece);
  }

  complete(whole: ToolCall): void {
    const call = this.#find(whole.id, whole);
    call.isComplete = true;
    // Arguments that are spelt anew cannot continue the pieces. The closing events carry them whole.
    if (!whole.arguments.startsWith(call.arguments.slice(0, call.sent))) call.sent = whole.arguments.length;
    this.#update(call, whole);
    if (this.#declared.has(call.name)) this.#sendRest(call);
  }

  /** Tells whether this is the call's first result. */
  addResult(result: ToolResultEvent): boolean {
    const call = this.#takeForServer(result.id);
    if (call === undefined) return false;
    const isFirst = call.serverWriter === undefined;
    call.serverWriter ??= this.#addItem('mcp', call.place, (place) => new ServerCallWriter(place, call));
    if (call.serverWriter.status === 'in_progress') call.serverWriter.result = result;
    return isFirst;
  }

  awaitApproval(id: string): void {
    this.awaitsApproval = true;
    this.#takeForServer(id);
  }

  endStep(): void {
    this.#stepStart = this.#all.length;
    this.#byIndex.clear();
  }

  /** Gives the client its calls, and returns their ids. Clients run a call once it is closed, so none is closed earlier. */
  release(): string[] {
    const own = this.#all.filter(({ isComplete, isServers }) => isComplete && !isServers);
    for (const call of own) {
      if (call.arguments === '' && this.#declared.get(call.name) !== 'custom') call.arguments = '{}';
      this.#sendRest(call).close();
    }
    return own.map(({ id }) => id);
  }

  /** This step's call with the id, or else the one whose pieces were `whole` under another id, or else a new one. */
  #find(id: string, whole?: ToolCall): Call {
    const isInStep = (call: Call | undefined): call is Call => call !== undefined && call.place >= this.#stepStart;
    const [known, last] = [this.#byId.get(id), this.#all.at(-1)];
    if (isInStep(known) && (whole || !known.isComplete)) return known;
    if (
      isInStep(last) &&
      !last.isComplete &&
      last.arguments === whole?.arguments &&
      [whole.name, ''].includes(last.name)
    )
      return last;
    const call = { id, name: '', arguments: '', place: this.#all.length, isComplete: false, isServers: false, sent: 0 };
    this.#all.push(call);
    return call;
  }

  #update(call: Call, { id, name, arguments: given }: ToolCall): void {
    Object.assign(call, { id, name, arguments: given });
    if (id !== '') this.#byId.set(id, call);
  }

  #takeForServer(id: string): Call | undefined {
    const call = this.#byId.get(id);
    if (call?.writer) this.hasRetracted = true;
    if (call === undefined || call.writer) return undefined;
    call.isServers = true;
    return call;
  }

  #sendRest(call: Call): CallWriter {
    return this.#send(call, call.arguments.slice(call.sent));
  }

  #send(call: Call, piece: string): CallWriter {
    const type = this.#declared.get(call.name) ?? 'function';
    call.writer ??= this.#addItem('fc', call.place, (place) => new CallWriter(place, call, type));
    call.sent += piece.length;
    if (piece !== '') call.writer.write(piece);
    return call.writer;
  }
}
