// A response's id and its items' ids hold the id of its run, so they are the same on every replay and need no index.

const RESPONSE_ID = /^resp_([\da-f]{24})$/;
const ITEM_ID = /^[a-z]+_([\da-f]{24})_\w{1,12}$/;

export type ItemPrefix = 'msg' | 'rs' | 'fc' | 'mcp';

export function responseIdOf(runId: string): string {
  return `resp_${runId}`;
}

/** `place` counts the response's items of this kind. */
export function itemIdOf(prefix: ItemPrefix, runId: string, place: number | 'signed'): string {
  return `${prefix}_${runId}_${place}`;
}

export function runIdOfResponse(id: string): string | undefined {
  return RESPONSE_ID.exec(id)?.[1];
}

export function runIdOfItem(id: string): string | undefined {
  return ITEM_ID.exec(id)?.[1];
}
