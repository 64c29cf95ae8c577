import { textOf } from '../../core/messages.ts';
import { speak } from '../../providers/demo.ts';
import type { Producer } from '../../providers/producer.ts';
import { inLanguageOf } from './node.ts';

/** A stand-in for a model: it previews the first table of its prompt, and has no search terms to offer. */
export const demoSqlProducer: Producer = async ({ messages }, emit, signal) => {
  const [prompt = '', question = ''] = messages.map(textOf);
  const table = /^CREATE TABLE ((?:"[^"]*"|[^\s"])+) \(/m.exec(prompt)?.[1];
  if (table === undefined) return;
  const notice = inLanguageOf(
    question,
    "tokenwire's demo model only previews the top table. For a real one, add --upstream and --model.",
    '这是 tokenwire 的演示模型 (demo)，只预览最相关的表。要用真正的模型，请加上 --upstream 和 --model。',
  );
  await speak(`\`\`\`sql\n-- ${notice}\nSELECT *\nFROM ${table}\nLIMIT 10\n\`\`\``, emit, signal);
};
