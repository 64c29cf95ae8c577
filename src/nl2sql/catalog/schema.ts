import { z } from 'zod';

// Exporters write null where there is no comment.
const optionalText = z
  .string()
  .nullish()
  .transform((text) => text ?? '');
const name = z.string().min(1, 'must not be empty');
const aliases = z.array(z.string()).default([]);

const column = z.object({
  name,
  type: optionalText,
  comment: optionalText,
  primaryKey: z.boolean().default(false),
  aliases,
});

const table = z.object({
  name,
  /** For a table that SQL must name as `schema.name`. */
  schema: name.optional(),
  comment: optionalText,
  aliases,
  /** Its rows may take any time to compute, so none are read as examples. */
  isView: z.boolean().optional(),
  columns: z.array(column),
  /** `refTable` is written as `fullName` gives it. */
  foreignKeys: z.array(z.object({ column: name, refTable: name, refColumn: optionalText })).default([]),
});

export const databases = z.array(z.object({ db: name, comment: optionalText, tables: z.array(table) }));

/** For each word that users say, the words that the schema has for it. */
export const glossary = z.record(z.string(), z.union([z.string(), z.array(z.string())]));

export type DatabaseInput = z.input<typeof databases>[number];
export type Database = z.output<typeof databases>[number];
export type Table = z.output<typeof table>;
export type Column = z.output<typeof column>;
export type Glossary = z.output<typeof glossary>;

export function fullName({ schema, name }: Pick<Table, 'schema' | 'name'>): string {
  return schema === undefined ? name : `${schema}.${name}`;
}
