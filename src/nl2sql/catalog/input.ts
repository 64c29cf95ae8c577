import { z } from 'zod';
import { firstIssue } from '../../core/validation.ts';
import * as schema from './schema.ts';

const named = z.object({ name: z.string().min(1) });
const namedDatabase = z.object({ db: z.string().min(1), tables: z.unknown().optional() });

export function parseDatabases(input: unknown): schema.Database[] {
  const result = schema.databases.safeParse(input, { reportInput: true });
  if (!result.success) {
    const { field, message } = firstIssue(result.error.issues);
    throw invalid(`${message}${placeOf(input, field)}`);
  }
  refuseRepeats(result.data.map(({ db }) => `database "${db}"`));
  for (const { db, tables } of result.data)
    refuseRepeats(tables.map((table) => `table "${schema.fullName(table)}" of database "${db}"`));
  return result.data;
}

/** Entry by entry, because zod drops a record's `__proto__` key. */
export function parseGlossary(input: unknown): [phrase: string, words: string[]][] {
  parse(schema.glossary, input, 'glossary');
  return Object.entries(input as object).map(([phrase, words]) => [
    phrase,
    [parse(schema.glossary.valueType, words, `glossary.${phrase}`)].flat(),
  ]);
}

const question = z.string();
const limit = z.int().min(1, 'must be at least 1');

export const parseQuestion = (input: unknown): string => parse(question, input, 'question');
export const parseLimit = (input: unknown): number => parse(limit, input, 'limit');

function parse<T>(type: z.ZodType<T>, input: unknown, field: string): T {
  const result = type.safeParse(input, { reportInput: true });
  if (result.success) return result.data;
  throw new Error(`Invalid argument: ${firstIssue(result.error.issues, [field]).message}`);
}

function invalid(complaint: string): Error {
  return new Error(`Invalid catalog: ${complaint}`);
}

/** The names along a path such as `3.tables.7.columns`, as far as the input has them. */
function placeOf(input: unknown, field: string): string {
  const [databaseAt, , tableAt] = field.split('.');
  const database = namedDatabase.safeParse(itemOf(input, databaseAt)).data;
  if (!database) return '';
  const table = named.safeParse(itemOf(database.tables, tableAt)).data;
  return ` (in ${table ? `table "${table.name}" of ` : ''}database "${database.db}")`;
}

function itemOf(list: unknown, at: string | undefined): unknown {
  return Array.isArray(list) ? list[Number(at)] : undefined;
}

function refuseRepeats(places: readonly string[]): void {
  const seen = new Set<string>();
  for (const place of places) {
    if (seen.has(place)) throw invalid(`${place} is listed twice`);
    seen.add(place);
  }
}
