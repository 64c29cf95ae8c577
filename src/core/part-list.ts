import { bareEvent } from './event-fields.ts';
import type { AnswerEvent, TextEvent, TextKind, ToolCallEvent, ToolDeltaEvent } from './events.ts';
import type { Part, WholePart } from './parts.ts';
import { TextBuffer } from './text-buffer.ts';

/** A part that pieces are still added to: a text, or the arguments of a call. */
class Draft {
  readonly content = new TextBuffer();
  readonly type: TextKind | 'partial-call';
  index = 0;
  id = '';
  /** That of the tool, or of the part. */
  name = '';

  constructor(type: Draft['type']) {
    this.type = type;
  }

  toPart(): Part {
    const { type, id, name } = this;
    const text = this.content.toString();
    return type === 'partial-call' ? { type, id, name, arguments: text } : { type, text };
  }
}

/** Undefined once its text has been replaced. */
type Slot = Draft | WholePart | undefined;

/** Folds events into parts. A part keeps the place at which it first appeared. */
export class PartList {
  readonly #slots: Slot[] = [];
  /** The text that the next piece of its kind continues. */
  #open: Draft | undefined = undefined;
  /** The call that got the last piece of arguments. */
  #lastCall: Draft | undefined = undefined;
  #textPlaces: number[] = [];
  #stepStart = 0;
  // Most answers are only text, so the maps are made on first use.
  /** The places of this step's named texts, calls and results. */
  #stepPlaces: Map<string | number, number> | undefined = undefined;
  #dataPlaces: Map<string, number> | undefined = undefined;
  /** What this step has overwritten in earlier steps, for a `reset` to put back. */
  #overwritten: Map<number, Slot> | undefined = undefined;

  write({ type, text, part }: TextEvent): void {
    const open = this.#open;
    if (open?.type === type && (part === undefined || part === open.name)) open.content.add(text);
    else if (text !== '') this.#openText(type, part).content.add(text);
  }

  add(event: AnswerEvent): void {
    switch (event.type) {
      case 'tool-delta':
        this.#addArguments(event);
        break;
      case 'tool-call':
        this.#completeCall(event);
        break;
      case 'tool-result':
        this.#remember(`result ${event.id}`, this.#put(this.#stepPlaces?.get(`result ${event.id}`), event));
        break;
      case 'data':
        if (event.id == null) this.#put(undefined, event);
        else this.#putData(JSON.stringify([event.name, event.id]), event);
        break;
      case 'source':
        // Providers cite in mid-sentence, so the text goes on in the same part.
        this.#slots.push(bareEvent(event));
        break;
      case 'approval':
      case 'file':
        this.#put(undefined, event);
        break;
      case 'step':
        this.#stepStart = this.#push({ type: 'step' }) + 1;
        this.#forgetStep();
        break;
      case 'replace':
        for (const place of this.#textPlaces.splice(0)) this.#overwrite(place, undefined);
        this.#open = undefined;
        this.write({ type: 'text', text: event.text });
        break;
      case 'reset':
        this.#reset();
        break;
    }
  }

  build(): Part[] {
    const parts: Part[] = [];
    for (const slot of this.#slots) if (slot !== undefined) parts.push(slot instanceof Draft ? slot.toPart() : slot);
    return parts;
  }

  #openText(type: TextKind, part: string | undefined): Draft {
    const key = `${type} ${part}`;
    let draft = part === undefined ? undefined : this.#draftAt(this.#stepPlaces?.get(key));
    if (draft === undefined) {
      draft = new Draft(type);
      const place = this.#push(draft);
      if (type === 'text') this.#textPlaces.push(place);
      if (part !== undefined) this.#remember(key, place);
      draft.name = part ?? '';
    }
    this.#open = draft;
    return draft;
  }

  #addArguments(piece: ToolDeltaEvent): void {
    const last = this.#lastCall;
    const draft = last?.id === piece.id && last.index === piece.index ? last : this.#openCall(piece);
    draft.name = piece.name;
    draft.content.add(piece.arguments);
  }

  #openCall({ index, id }: ToolDeltaEvent): Draft {
    const known = this.#draftAt(this.#stepPlaces?.get(index));
    if (known?.id === id) return known;
    // The index comes first, because a provider may name a call's id only after its first pieces.
    const place =
      [index, `call ${id}`].map((key) => this.#stepPlaces?.get(key)).find((at) => this.#draftAt(at)) ??
      this.#push(new Draft('partial-call'));
    const draft = this.#slots[place] as Draft;
    this.#stepPlaces?.delete(`call ${draft.id}`);
    this.#remember(index, place);
    if (id !== '') this.#remember(`call ${id}`, place);
    draft.id = id;
    draft.index = index;
    this.#lastCall = draft;
    return draft;
  }

  #completeCall(call: ToolCallEvent): void {
    this.#lastCall = undefined;
    const key = `call ${call.id}`;
    const place = this.#put(this.#stepPlaces?.get(key) ?? this.#placeUnderOtherId(call), call);
    if (call.id !== '') this.#remember(key, place);
  }

  /** The call that began last, if it is this one, whose id came after all of its pieces. */
  #placeUnderOtherId({ name, arguments: whole }: ToolCallEvent): number | undefined {
    const place = this.#slots.length - 1;
    const draft = this.#draftAt(place);
    const isSame =
      draft?.type === 'partial-call' && [name, ''].includes(draft.name) && draft.content.toString() === whole;
    return isSame ? place : undefined;
  }

  #putData(key: string, data: WholePart): void {
    this.#dataPlaces ??= new Map();
    this.#dataPlaces.set(key, this.#put(this.#dataPlaces.get(key), data));
  }

  /** Puts a part in the place of an earlier form of itself, or else at the end. */
  #put(place: number | undefined, part: WholePart): number {
    if (place === undefined) return this.#push(bareEvent(part));
    this.#overwrite(place, bareEvent(part));
    return place;
  }

  #push(slot: Slot): number {
    this.#open = undefined;
    return this.#slots.push(slot) - 1;
  }

  #overwrite(place: number, slot: Slot): void {
    if (place < this.#stepStart) {
      this.#overwritten ??= new Map();
      if (!this.#overwritten.has(place)) this.#overwritten.set(place, this.#slots[place]);
    }
    this.#slots[place] = slot;
  }

  #reset(): void {
    for (const slot of this.#slots.splice(this.#stepStart))
      if (slot?.type === 'data') this.#dataPlaces?.delete(JSON.stringify([slot.name, slot.id]));
    while ((this.#textPlaces.at(-1) ?? -1) >= this.#stepStart) this.#textPlaces.pop();
    for (const [place, slot] of this.#overwritten ?? []) {
      this.#slots[place] = slot;
      if (slot?.type === 'text') this.#textPlaces.push(place);
    }
    this.#forgetStep();
  }

  #forgetStep(): void {
    this.#open = undefined;
    this.#lastCall = undefined;
    this.#stepPlaces = undefined;
    this.#overwritten = undefined;
  }

  #remember(key: string | number, place: number): void {
    this.#stepPlaces ??= new Map();
    this.#stepPlaces.set(key, place);
  }

  #draftAt(place: number | undefined): Draft | undefined {
    const slot = place === undefined ? undefined : this.#slots[place];
    return slot instanceof Draft ? slot : undefined;
  }
}
