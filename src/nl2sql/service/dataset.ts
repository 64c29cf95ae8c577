import { neighboursOf } from '../catalog/neighbours.ts';
import { Phrases } from '../catalog/phrases.ts';
import { fullName, type Table } from '../catalog/schema.ts';
import { createTableSearch, type Recommendation, type TableSearch } from '../catalog/table-search.ts';
import { tokenize } from '../catalog/tokens.ts';
import type { LiveDatabase, SqlDialect } from '../engines/engine.ts';
import type { OpenCatalog } from './open-catalog.ts';

/** One database of a dataset. */
export interface Origin {
  db: string;
  sqlDialect: SqlDialect | undefined;
  live: LiveDatabase | undefined;
  sampleRows: number;
}

/** One table of a dataset. */
export interface Entry {
  origin: Origin;
  table: Table;
  /** The tables that a foreign key joins it to, in either direction. */
  joined: Entry[];
}

/** The catalogs of one scope, searched as one. A pipeline has only its own, so it cannot reach another scope's tables. */
export class Dataset {
  readonly search: TableSearch;
  readonly entries: Entry[];
  readonly origins: Origin[];
  readonly #glossary = new Phrases<string>('stem');
  readonly #byName = new Map<string, Entry>();

  constructor(catalogs: OpenCatalog[]) {
    const glossary = new Map<string, string[]>();
    for (const [phrase, meanings] of catalogs.flatMap((catalog) => Object.entries(catalog.glossary))) {
      glossary.set(phrase, (glossary.get(phrase) ?? []).concat(meanings));
    }
    for (const [phrase, meanings] of glossary) this.#glossary.add(phrase, `${phrase}: ${meanings.join(', ')}`);
    const label = catalogs.map((catalog) => catalog.label).join(' or ');
    try {
      // A file that holds no list is passed on as it is, so that the error says so.
      const databases =
        catalogs.length === 1
          ? (catalogs[0] as OpenCatalog).databases
          : catalogs.flatMap((catalog) => catalog.databases);
      this.search = createTableSearch(databases, { glossary: Object.fromEntries(glossary) });
    } catch (cause) {
      throw new Error(`Cannot use ${label}. ${(cause as Error).message}`, { cause });
    }

    this.origins = catalogs.flatMap(({ databases, live, dialect, sampleRows }) =>
      databases.map(({ db }): Origin => ({ db, live, sampleRows, sqlDialect: live?.sqlDialect ?? dialect })),
    );
    this.entries = this.search.databases.flatMap(({ tables }, index) =>
      tables.map((table) => ({ table, origin: this.origins[index] as Origin, joined: [] })),
    );
    if (this.entries.length === 0) throw new Error(`Cannot use ${label}: it has no table that can be read.`);
    const neighbours = neighboursOf(this.search.databases);
    for (const [id, entry] of this.entries.entries()) {
      this.#byName.set(keyOf(nameOf(entry)), entry);
      entry.joined = (neighbours[id] as number[]).map((other) => this.entries[other] as Entry);
    }
  }

  find(name: Pick<Recommendation, 'db' | 'table'>): Entry | undefined {
    return this.#byName.get(keyOf(name));
  }

  /** The glossary's lines for the phrases in a question. */
  meaningsIn(question: string): string[] {
    return [...new Set(this.#glossary.find(tokenize(question)).flatMap(({ values }) => values))];
  }
}

export function nameOf({ origin, table }: Entry): Pick<Recommendation, 'db' | 'table'> {
  return { db: origin.db, table: fullName(table) };
}

function keyOf({ db, table }: Pick<Recommendation, 'db' | 'table'>): string {
  return `${db}\0${table}`;
}
