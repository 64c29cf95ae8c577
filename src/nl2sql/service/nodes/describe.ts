import type { Column } from '../../catalog/schema.ts';
import { createTableSearch, type Recommendation } from '../../catalog/table-search.ts';
import { NL2SQLNode } from '../../client/events.ts';
import { DatabaseTrouble } from '../../engines/engine.ts';
import { sqlName, sqlTableName } from '../../engines/quoting.ts';
import type { Dataset, Entry, Origin } from '../dataset.ts';
import { type NodeContext, NodeFailure, type PipelineNode } from '../node.ts';
import type { PipelineSettings } from '../settings.ts';
import { columnText, headingOf, rowText, tableText } from '../table-text.ts';

export interface DatasetInfo {
  /** For the prompt. */
  schema: string;
  /** Those that the schema covers, the likeliest first. */
  databases: string[];
}

/** In characters. A chosen table is left out of the prompt only if the budget cannot give it this many. */
const MIN_SHARE = 250;
const MAX_MATCHED_COLUMNS = 200;

/** Describes the chosen tables within the prompt's budget. */
export function describeNode(dataset: Dataset, { maxTables, maxSchemaChars }: PipelineSettings): PipelineNode {
  return {
    name: NL2SQLNode.GET_REC_DATASET_INFO,
    dependsOn: [NL2SQLNode.GET_REC_DATASET],
    async run({ question, results }: NodeContext): Promise<DatasetInfo> {
      const names = results[NL2SQLNode.GET_REC_DATASET] as Recommendation[];
      const chosen = [...new Set(names.flatMap((name) => dataset.find(name) ?? []))];
      if (chosen.length === 0) throw new NodeFailure('None of the chosen tables is in the catalog');
      const origins = [...new Set(chosen.map(({ origin }) => origin))];
      let room = maxSchemaChars - origins.reduce((total, { db }) => total + headingOf(db).length, 0);

      const shown = share(dataset, chosen, room, [question, ...dataset.meaningsIn(question)].join('\n'));
      if (shown.size === 0) throw new NodeFailure('No chosen table fits the prompt. Raise nl2sql.maxSchemaChars.');
      const texts = new Map([...shown].map(([entry, columns]) => [entry, tableText(dataset, entry, columns)]));
      for (const text of texts.values()) room -= text.length;
      const addIfItFits = (entry: Entry, text: string): void => {
        if (text.length > room) return;
        room -= text.length;
        texts.set(entry, (texts.get(entry) ?? '') + text);
      };
      // A question seldom names the tables that a join must pass through.
      for (const entry of joinedTo(chosen, maxTables)) addIfItFits(entry, tableText(dataset, entry));
      for (const [entry, columns] of shown)
        for (const row of await sampleOf(entry, columns)) addIfItFits(entry, rowText(row));

      const textOf = (origin: Origin): string =>
        [...texts].map(([entry, text]) => (entry.origin === origin ? text : '')).join('');
      const described = origins.filter((origin) => textOf(origin) !== '');
      return {
        schema: described
          .map((origin) => headingOf(origin.db) + textOf(origin))
          .join('')
          .trim(),
        databases: described.map(({ db }) => db),
      };
    },
  };
}

/** Narrow tables are shown whole, and wide ones share what is left. */
function share(dataset: Dataset, chosen: Entry[], budget: number, question: string): Map<Entry, Column[]> {
  let needed = 0;
  const sized = chosen
    .map((entry) => ({ entry, size: tableText(dataset, entry).length, columns: entry.table.columns }))
    .filter(({ size }) => {
      needed += Math.min(size, MIN_SHARE);
      return needed <= budget;
    });
  let room = budget;
  for (const [index, table] of sized.toSorted((a, b) => a.size - b.size).entries()) {
    const fair = room / (sized.length - index);
    if (table.size > fair) table.columns = likeliestColumns(dataset, table.entry, fair, question);
    if (table.columns.length > 0) room -= tableText(dataset, table.entry, table.columns).length;
  }
  return new Map(sized.filter(({ columns }) => columns.length > 0).map(({ entry, columns }) => [entry, columns]));
}

/** The primary key, the columns that the question matches best, the foreign keys, and then the first ones. */
function likeliestColumns(dataset: Dataset, entry: Entry, budget: number, question: string): Column[] {
  const { columns, foreignKeys } = entry.table;
  const byName = new Map(columns.map((column) => [column.name, column]));
  // Each column is searched for as if it were a table.
  const tables = [...byName.values()].map(({ name, comment, aliases }) => ({ name, comment, aliases, columns: [] }));
  const matched = createTableSearch([{ db: entry.origin.db, tables }]).recommend(question, {
    limit: MAX_MATCHED_COLUMNS,
  });
  const names = [...matched.map(({ table }) => table), ...foreignKeys.map(({ column }) => column)];
  const ranked = [
    ...columns.filter(({ primaryKey }) => primaryKey),
    ...names.flatMap((name) => byName.get(name) ?? []),
    ...columns,
  ];
  let room = budget - tableText(dataset, entry, []).length;
  const kept = new Set<Column>();
  for (const column of new Set(ranked)) {
    const size = columnText(dataset, entry, column).length + 1;
    if (size > room) continue;
    room -= size;
    kept.add(column);
  }
  return columns.filter((column) => kept.has(column));
}

/** The nearest tables by foreign key, until there are `total` with the chosen ones. */
function joinedTo(chosen: Entry[], total: number): Entry[] {
  const reached = new Set(chosen);
  for (const { joined } of reached) for (const entry of joined) if (reached.size < total) reached.add(entry);
  return [...reached].slice(chosen.length);
}

async function sampleOf({ table, origin: { live, sampleRows } }: Entry, columns: Column[]): Promise<unknown[][]> {
  if (live === undefined || sampleRows === 0 || table.isView) return [];
  const names = columns.map(({ name }) => sqlName(name, live.sqlDialect)).join(', ');
  return live
    .rows(`select ${names} from ${sqlTableName(table, live.sqlDialect)} limit ${sampleRows}`)
    .catch(DatabaseTrouble.throw);
}
