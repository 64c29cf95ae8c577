import { createLexicon } from './lexicon.ts';
import { neighboursOf } from './neighbours.ts';
import { Phrases } from './phrases.ts';
import { Postings } from './postings.ts';
import { type Database, fullName, type Table } from './schema.ts';
import { weighDatabase, weighTable } from './weights.ts';

export interface TableName {
  db: string;
  /** As `fullName` gives it. */
  table: string;
}

/** The id of a table or a database is its position among those given. */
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
    neighbours: neighboursOf(databases),
    tableTerms: new Postings(),
    databaseTerms: new Postings(),
    tableNames: new Phrases('text'),
  };
  for (const [databaseId, database] of databases.entries()) {
    const weights = database.tables.map((table) => weighTable(table, lexicon));
    index.databaseTerms.add(weighDatabase(database, weights, lexicon));
    for (const tableWeights of weights) index.tableTerms.add(tableWeights);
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
