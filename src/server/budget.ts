/** A claim up to this size costs no more than its connection does, and is not counted. */
export const FREE_BYTES: number = 16 * 1024;
/** The owner of what callers hold before their token is checked. No user's id is empty. */
export const STRANGER = '';

/** After this long with no progress, a claim gives way to its owner's newer ones. */
const STALLED_MS = 5000;

/** The bytes that the process holds for callers in one direction: a total, and a share of it for each user. */
export class Budget {
  readonly #total: number;
  readonly #share: number;
  readonly #isAlone: (owner: string) => boolean;
  readonly #byOwner = new Map<string, number>();
  readonly #claims = new Set<Claim>();
  #used = 0;

  /** An owner that is alone, as the local user is, may have the whole total. */
  constructor(total: number, share: number, isAlone: (owner: string) => boolean = () => false) {
    this.#isAlone = isAlone;
    this.#total = total;
    this.#share = share;
  }

  get used(): number {
    return this.#used;
  }

  /** An empty claim. One with `evict` may be made to give way: that must close its connection. */
  claim(owner: string, evict?: () => void): Claim {
    return new Claim(this, owner, evict);
  }

  /** Sets a claim's size. It is false if there is no room, unless it is forced. */
  resize(claim: Claim, size: number, isForced: boolean): boolean {
    const { owner } = claim;
    const bytes = size > FREE_BYTES ? size : 0;
    while (!isForced && bytes > claim.bytes) {
      const others = this.#heldBy(owner) - claim.bytes;
      // One claim alone always fits, so that the largest request or event that the limits allow can pass.
      const fitsShare = others === 0 || others + bytes <= (this.#isAlone(owner) ? this.#total : this.#share);
      const fitsTotal = this.#used === claim.bytes || this.#used - claim.bytes + bytes <= this.#total;
      if (fitsShare && fitsTotal) break;
      const victim = this.#victimFor(claim, bytes, fitsShare ? others + bytes : Infinity);
      if (victim === undefined) return false;
      victim.release();
      victim.evict?.();
    }
    const held = this.#heldBy(owner) + bytes - claim.bytes;
    this.#used += bytes - claim.bytes;
    claim.bytes = bytes;
    claim.changedAt = performance.now();
    if (held === 0) this.#byOwner.delete(owner);
    else this.#byOwner.set(owner, held);
    if (bytes === 0) this.#claims.delete(claim);
    else this.#claims.add(claim);
    return true;
  }

  #heldBy(owner: string): number {
    return this.#byOwner.get(owner) ?? 0;
  }

  /**
   * The largest claim that should give way: a stalled one of the same owner, or one of a user who holds more than
   * `fairHolding`. Strangers cannot be told apart, so among them a larger claim gives way to a smaller.
   */
  #victimFor(asking: Claim, bytes: number, fairHolding: number): Claim | undefined {
    const { owner } = asking;
    const stalledBefore = performance.now() - STALLED_MS;
    let victim: Claim | undefined;
    for (const claim of this.#claims) {
      if (claim.evict === undefined || claim === asking || claim.bytes <= (victim?.bytes ?? 0)) continue;
      const givesWay =
        claim.owner === owner
          ? claim.changedAt < stalledBefore || (owner === STRANGER && claim.bytes > bytes)
          : this.#heldBy(claim.owner) > fairHolding;
      if (givesWay) victim = claim;
    }
    return victim;
  }
}

/** What one request or connection holds of a budget. */
export class Claim {
  readonly owner: string;
  evict: (() => void) | undefined;
  bytes = 0;
  changedAt = 0;
  readonly #budget: Budget;

  constructor(budget: Budget, owner: string, evict: (() => void) | undefined) {
    this.#budget = budget;
    this.owner = owner;
    this.evict = evict;
  }

  /** False if there is no room, and then the size stays as it was. */
  resize(bytes: number): boolean {
    return (this.bytes === 0 && bytes <= FREE_BYTES) || this.#budget.resize(this, bytes, false);
  }

  /** For bytes that are in memory already and cannot be refused. */
  force(bytes: number): void {
    this.#budget.resize(this, bytes, true);
  }

  release(): void {
    this.resize(0);
  }
}
