import type { Append } from './backend.ts';

const KEEP_MS = 60_000;
const MAX_SIZE = 8 * 1024 * 1024;

/** An instance's last commits, to be written again if the database fails over to a replica that lacks them. */
export class RecentAppends {
  /** By batch, oldest first. */
  readonly #kept = new Map<number, { append: Append; at: number }>();
  #instanceId: string | undefined = undefined;
  #oldest = 0;
  #size = 0;

  add(append: Append): void {
    if (append.instanceId !== this.#instanceId || this.#kept.size === 0) {
      this.#kept.clear();
      [this.#instanceId, this.#oldest, this.#size] = [append.instanceId, append.batch, 0];
    }
    if (this.#kept.has(append.batch)) return;
    const at = performance.now();
    this.#kept.set(append.batch, { append, at });
    this.#size += sizeOf(append);
    for (let old = this.#kept.get(this.#oldest); old; old = this.#kept.get(++this.#oldest)) {
      if (this.#size <= MAX_SIZE && at - old.at <= KEEP_MS) break;
      this.#size -= sizeOf(old.append);
      this.#kept.delete(this.#oldest);
    }
  }

  get(instanceId: string, batch: number): Append | undefined {
    return instanceId === this.#instanceId ? this.#kept.get(batch)?.append : undefined;
  }
}

function sizeOf({ entries, endings }: Append): number {
  return endings.reduce((total, { size }) => total + size, entries.length);
}
