/** The first rows, up to and including the one that takes their sizes past the limit. So there is one, if there are any. */
export function firstWithin<Row extends { size: number }>(rows: Row[], maxSize: number): Row[] {
  let total = 0;
  const last = rows.findIndex(({ size }) => {
    total += size;
    return total > maxSize;
  });
  return last === -1 ? rows : rows.slice(0, last + 1);
}

/** Upkeep takes about this many characters of runs in one transaction, because on SQLite every commit waits for it. */
export const STEP_SIZE: number = 512 * 1024;
