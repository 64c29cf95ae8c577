import { type Database, fullName } from './schema.ts';

/**
 * For each table, the tables that a foreign key joins it to in either direction, all by position in `databases`.
 * A key to a table that is not listed is ignored, since a user may list only some of a database's tables.
 */
export function neighboursOf(databases: readonly Database[]): number[][] {
  const neighbours: Set<number>[] = [];
  for (const { tables } of databases) {
    const ids = new Map(tables.map((table) => [fullName(table), neighbours.push(new Set()) - 1]));
    for (const [at, { foreignKeys }] of tables.entries()) {
      const from = neighbours.length - tables.length + at;
      for (const { refTable } of foreignKeys) {
        const to = ids.get(refTable);
        if (to === undefined || to === from) continue;
        neighbours[from]?.add(to);
        neighbours[to]?.add(from);
      }
    }
  }
  return neighbours.map((ids) => [...ids]);
}
