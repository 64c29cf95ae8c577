import { createLexicon } from './lexicon.ts';
import { Phrases } from './phrases.ts';
import { Postings } from './postings.ts';
import { type Database, fullName, type Table } from './schema.ts';
import { weighDatabase, weighTable } from './weights.ts';

export interface TableName {
  db: string;
  /** As `fullName` gives it. */
  table: string;
}

/** The id of a table or a database is its position in the catalog. */
export interface SearchIndex {
  tables: TableName[];
  /** By table id. */
  databaseIds: number[];
  /** By table id, the tables that a foreign key joins it to, in either direction. */
  neighbours: number[][];
  tableTerms: Postings;
  databaseTerms: Postings;
  tableNames: Phrases<number>;
}

export function buildIndex(databases: readonly Database[]): SearchIndex {
  const lexicon = createLexicon(databases);
  const index: SearchIndex = {
    tables: [],
    databaseIds: [],
    neighbours: [],
    tableTerms: new Postings(),
    databaseTerms: new Postings(),
    tableNames: new Phrases('text'),
  };
  for (const [databaseId, database] of databases.entries()) {
    const weights = database.tables.map((table) => weighTable(table, lexicon));
    index.databaseTerms.add(weighDatabase(database, weights, lexicon));
    for (const tableWeights of weights) index.tableTerms.add(tableWeights);
    for (const ids of neighboursOf(database, index.tables.length)) index.neighbours.push(ids);
    for (const table of database.tables) {
      for (const name of namesOf(database, table)) index.tableNames.add(name, index.tables.length);
      index.tables.push({ db: database.db, table: fullName(table) });
      index.databaseIds.push(databaseId);
    }
  }
  return index;
}

function namesOf({ db }: Database, table: Table): Set<string> {
  const names = [table.name, fullName(table)];
  return new Set([...names, ...names.map((name) => `${db}.${name}`), ...table.aliases]);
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
