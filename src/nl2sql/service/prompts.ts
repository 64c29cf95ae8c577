import type { Message } from '../../core/messages.ts';
import type { SqlDialect } from '../engines/engine.ts';
import type { Dataset } from './dataset.ts';
import { clip } from './node.ts';

const SQL_DIALECT_NAMES: Record<SqlDialect, string> = { sqlite: 'SQLite', postgresql: 'PostgreSQL' };
const EXAMPLE_TABLES = 40;

export interface SqlPromptParts {
  question: string;
  schema: string;
  /** Of each database in the schema. */
  sqlDialects: [db: string, sqlDialect: SqlDialect | undefined][];
  /** The glossary's lines, and what users' nodes have returned. */
  notes: string[];
}

export function sqlPrompt({ question, schema, sqlDialects, notes }: SqlPromptParts): Message[] {
  const named = sqlDialects.map(
    ([db, sqlDialect]) => [db, sqlDialect ? SQL_DIALECT_NAMES[sqlDialect] : 'standard SQL'] as const,
  );
  const isMixed = new Set(named.map(([, name]) => name)).size > 1;
  const sqlDialect = isMixed ? named.map(([db, name]) => `${name} for ${db}`).join(', ') : named[0]?.[1];
  const instructions = [
    `Answer the user's question with one read-only SELECT statement. Write ${sqlDialect}.`,
    'Use only the tables and columns below, all from one database. Write their names exactly as they are written ' +
      "there, without the database's name, and put strings in single quotes.",
    'Reply with the statement in one ```sql block, and nothing else. If these tables cannot answer the question, or ' +
      "if it asks for a change to the data, write no SQL: say why in one sentence, in the user's language.",
  ];
  return [
    { role: 'system', content: [instructions.join('\n'), schema, ...notes].join('\n\n') },
    { role: 'user', content: question },
  ];
}

export function searchTermsPrompt(question: string, { entries }: Dataset): Message[] {
  const step = Math.ceil(entries.length / EXAMPLE_TABLES);
  const examples = entries.filter((_, index) => index % step === 0).map(({ table }) => clip(table.name, 80));
  const content =
    "Give search terms for the database tables that the user's question needs: up to 20 words that their names or " +
    'columns may contain, with synonyms, in the language of the names below. Reply with the words alone, on one ' +
    `line, or with nothing if the question is not about data.\n\nSome of the tables: ${examples.join(', ')}`;
  return [
    { role: 'system', content },
    { role: 'user', content: question },
  ];
}
