import { type Catalog, createCatalog, type Recommendation } from '../catalog/catalog.ts';
import { neighboursOf } from '../catalog/neighbours.ts';
import { Phrases } from '../catalog/phrases.ts';
import { fullName, type Table } from '../catalog/schema.ts';
import { tokenize } from '../catalog/tokens.ts';
import type { OpenSource } from '../engines/open.ts';
import type { LiveDatabase } from '../engines/source.ts';
import type { SqlDialect } from '../engines/validator.ts';
import type { CatalogSettings } from './settings.ts';

export type DatasetPart = OpenSource & Pick<CatalogSettings, 'dialect' | 'glossary' | 'sampleRows'>;

export interface Origin {
  db: string;
  dialect: SqlDialect | undefined;
  live: LiveDatabase | undefined;
  sampleRows: number;
}

export interface Entry {
  origin: Origin;
  table: Table;
  /** The tables that a foreign key joins it to, in either direction. */
  joined: Entry[];
}

/** All that one scope may be asked about. A pipeline is given one, and so cannot reach another scope's tables. */
export class Dataset {
  readonly catalog: Catalog;
  readonly entries: Entry[];
  readonly origins: Origin[];
  readonly #glossary = new Phrases<string>('stem');
  readonly #byName = new Map<string, Entry>();

  constructor(parts: DatasetPart[]) {
    const glossary = new Map<string, string[]>();
    for (const [phrase, meanings] of parts.flatMap((part) => Object.entries(part.glossary))) {
      glossary.set(phrase, (glossary.get(phrase) ?? []).concat(meanings));
    }
    for (const [phrase, meanings] of glossary) this.#glossary.add(phrase, `${phrase}: ${meanings.join(', ')}`);
    const label = parts.map((part) => part.label).join(' or ');
    try {
      const databases =
        parts.length === 1 ? (parts[0] as DatasetPart).databases : parts.flatMap((part) => part.databases);
      this.catalog = createCatalog(databases, { glossary: Object.fromEntries(glossary) });
    } catch (cause) {
      throw new Error(`Cannot use ${label}. ${(cause as Error).message}`, { cause });
    }

    this.origins = parts.flatMap(({ databases, live, dialect, sampleRows }) =>
      databases.map(({ db }): Origin => ({ db, live, sampleRows, dialect: live?.dialect ?? dialect })),
    );
    this.entries = this.catalog.databases.flatMap(({ tables }, index) =>
      tables.map((table) => ({ table, origin: this.origins[index] as Origin, joined: [] })),
    );
    if (this.entries.length === 0) throw new Error(`Cannot use ${label}: it has no table that can be read.`);
    const neighbours = neighboursOf(this.catalog.databases);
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
