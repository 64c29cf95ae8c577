import { createLexicon } from './lexicon.ts';
import { Phrases } from './phrases.ts';
import { Postings } from './postings.ts';
import { type Database, fullName } from './schema.ts';
import { weigh } from './weights.ts';

export interface IndexedTable {
  db: string;
  /** As `fullName` gives it. */
  name: string;
  databaseId: number;
  /** The tables that a foreign key joins it to, in either direction. */
  neighbours: number[];
}

/** The id of a table or a database is its position in the catalog. */
export interface SearchIndex {
  tables: IndexedTable[];
  tableTerms: Postings;
  databaseTerms: Postings;
  tableNames: Phrases<number>;
}

export function buildIndex(databases: readonly Database[]): SearchIndex {
  const lexicon = createLexicon(databases);
  const tables: IndexedTable[] = [];
  const tableTerms = new Postings();
  const databaseTerms = new Postings();
  const tableNames = new Phrases<number>('text');
  for (const [databaseId, database] of databases.entries()) {
    const { db } = database;
    const weights = weigh(database, lexicon);
    databaseTerms.add(weights.database);
    for (const tableWeights of weights.tables) tableTerms.add(tableWeights);

    const neighbours = neighboursOf(database, tables.length);
    for (const [at, table] of database.tables.entries()) {
      const name = fullName(table);
      for (const phrase of new Set([table.name, name, `${db}.${table.name}`, `${db}.${name}`, ...table.aliases]))
        tableNames.add(phrase, tables.length);
      tables.push({ db, name, databaseId, neighbours: neighbours[at] as number[] });
    }
  }
  return { tables, tableTerms, databaseTerms, tableNames };
}

/** A foreign key to a table outside the catalog is ignored, since a catalog may be a selection. */
function neighboursOf({ tables }: Database, firstId: number): number[][] {
  const positions = new Map(tables.map((table, at) => [fullName(table), at]));
  const neighbours = tables.map(() => new Set<number>());
  for (const [from, { foreignKeys }] of tables.entries()) {
    for (const { refTable } of foreignKeys) {
      const to = positions.get(refTable);
      if (to === undefined || to === from) continue;
      neighbours[from]?.add(firstId + to);
      neighbours[to]?.add(firstId + from);
    }
  }
  return neighbours.map((ids) => [...ids]);
}
