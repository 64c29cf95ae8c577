// The markers that open models write around their reasoning, which reach the client when a server does not parse them.

export interface Block {
  readonly kind: 'text' | 'reasoning';
  readonly opener: string;
  readonly closers: readonly string[];
  /** Prompts ask for this tag too, so after reasoning in other markers it is part of the answer. */
  readonly isOrdinary?: boolean;
}

const reasoning = (opener: string, ...closers: string[]): Block => ({ kind: 'reasoning', opener, closers });
const answer = (opener: string, ...closers: string[]): Block => ({ kind: 'text', opener, closers });
const tag = (name: string): Block => reasoning(`<${name}>`, `</${name}>`);
const ordinaryTag = (name: string): Block => ({ ...tag(name), isOrdinary: true });

/** K2 Horizon has a tag for each effort, and may close one with another. */
const K2_TAGS = ['ifm|think', 'ifm|think_fast', 'ifm|think_faster'];
const HARMONY_FINAL = '<|channel|>final<|message|>';

export const BLOCKS: readonly Block[] = [
  tag('think'), // DeepSeek, Qwen, GLM and most others
  ordinaryTag('thought'), // Gemini and Gemma on Google's OpenAI endpoint, EXAONE
  ordinaryTag('thinking'), // Amazon Nova
  ordinaryTag('reasoning'), // gpt-oss on Bedrock
  tag('seed:think'),
  tag('mm:think'), // MiniMax M3
  tag('think:opensource'), // Hunyuan
  tag('longcat_think'),
  ...K2_TAGS.map((name) => reasoning(`<${name}>`, ...K2_TAGS.map((closer) => `</${closer}>`))),
  reasoning('[THINK]', '[/THINK]'), // Mistral
  reasoning('◁think▷', '◁/think▷'), // Kimi VL
  reasoning('<|channel>thought\n', '<channel|>'), // Gemma 4
  reasoning('<|channel>thought ', '<channel|>'),
  reasoning('<|inner_prefix|>', '<|inner_suffix|>'), // Apertus
  reasoning('<|think:start|>', '<|think:end|>'), // Solar
  reasoning('<|begin_of_thought|>', '<|end_of_thought|>'), // OpenThinker
  answer('<|begin_of_solution|>', '<|end_of_solution|>'),
  // gpt-oss
  reasoning('<|channel|>analysis<|message|>', '<|end|>', '<|start|>assistant', HARMONY_FINAL),
  reasoning('<|channel|>commentary<|message|>', '<|end|>', '<|start|>assistant', HARMONY_FINAL),
  answer(HARMONY_FINAL, '<|return|>', '<|end|>'),
  answer('<|channel|>final <|constrain|>json<|message|>', '<|return|>', '<|end|>'),
  answer('<|channel|>final <|constrain|>JSON<|message|>', '<|return|>', '<|end|>'),
  // Cohere
  reasoning('<|START_THINKING|>', '<|END_THINKING|>'),
  answer('<|START_RESPONSE|>', '<|END_RESPONSE|>'),
  answer('<|START_TEXT|>', '<|END_TEXT|>'),
  // Kimi K3
  reasoning('<|open|>think<|sep|>', '<|close|>think<|sep|>', '<|open|>response<|sep|>'),
  answer('<|open|>response<|sep|>', '<|close|>response<|sep|>'),
  // Muse
  reasoning(' to=self<|message|>', '<|eom|>'),
  answer(' to=user<|message|>', '<|eot|>', '<|eom|>'),
  // Inkling
  reasoning('<|content_thinking|>', '<|end_message|>'),
  answer('<|content_text|>', '<|end_message|>'),
];

/** Reasoning whose opening marker was in the prompt, so that any model's closing marker ends it. */
export const UNOPENED_BLOCK: Block = reasoning(
  '',
  ...new Set(BLOCKS.flatMap(({ kind, closers }) => (kind === 'reasoning' ? closers : []))),
);

/** Dropped outside a block: the headers of messages, and the closing marker of reasoning that the server took out. */
export const FILLERS: readonly string[] = [
  '<|channel>thought<channel|>',
  '<|message_model|>',
  '<|content_model_end_sampling|>',
  '<|close|>message<|sep|>',
  '<|end_of_msg|>',
  ...UNOPENED_BLOCK.closers,
];
