import { z } from 'zod';
import { callback, count } from '../../core/validation.ts';
import { type DatabaseInput, glossary } from '../catalog/schema.ts';
import { SQL_DIALECTS } from '../engines/engine.ts';
import type { PipelineNode } from './node.ts';

/** A `bbk` or a `domain`. A `bbk` is a bank branch's code, and is often written as a number. */
export const scopePart = z
  .union([z.string(), z.int()], 'must be a string')
  .transform(String)
  .pipe(z.string().regex(/^[^\p{Cc}\p{Cs}/\s]{1,128}$/u, 'must be 1 to 128 characters, with no space or slash'));

export const catalogSettings = z
  .strictObject({
    /** A `.json` file of schemas, a SQLite file, a `postgres://` URL, `:sample:` for the sample shop, or the schemas themselves. */
    source: z.union(
      [z.string().min(1), z.array(z.custom<DatabaseInput>())],
      'must be a path, a postgres:// URL or a list of databases',
    ),
    /** Another name for a live database than its own. */
    db: z.string().min(1).optional(),
    bbk: scopePart.optional(),
    domain: scopePart.optional(),
    /** For schemas with no live database. Default: standard SQL. */
    dialect: z.enum(SQL_DIALECTS, `must be one of: ${SQL_DIALECTS.join(', ')}`).optional(),
    glossary: glossary.default({}),
    /** How many rows of each chosen table of a live database go to the model. */
    sampleRows: z.int().min(0).max(20).default(0),
  })
  .refine(({ bbk, domain }) => (bbk === undefined) === (domain === undefined), 'needs both bbk and domain, or neither');

const nodeName = z.string().regex(/^[\p{L}\p{N}_.-]{1,64}$/u, 'must be 1 to 64 letters, digits or the signs _ . -');
const nodeFields = z.object({
  name: nodeName,
  dependsOn: z.array(nodeName).optional(),
  before: z.array(nodeName).optional(),
  run: callback<PipelineNode['run']>(),
});
/** Checked, but not copied: a node may be an instance of a class. */
const node = z.custom<PipelineNode>().superRefine((value, context) => {
  for (const { path, message } of nodeFields.safeParse(value).error?.issues ?? []) {
    context.addIssue({ code: 'custom', path, message });
  }
});

export const pipelineSettings = z.strictObject({
  /** Default: the default model. */
  model: z.string().optional(),
  maxTables: count.max(1000).default(10),
  /** The budget for the tables' descriptions in a prompt. */
  maxSchemaChars: count.min(500).default(24_000),
  /** Added to the pipeline. One with the name of a built-in node takes its place. */
  nodes: z.array(node).default([]),
});

export type CatalogSettings = z.output<typeof catalogSettings>;
export type PipelineSettings = z.output<typeof pipelineSettings>;
