import { expect, test } from 'vitest';
import { chat, decode, frame, STOP, typed } from '../support/streams.ts';

const [url, title] = ['https://example.com/a', 'A'];
const PAGE = { id: url, url, title };
const cited = (citation) => typed({ type: 'content_block_delta', delta: { type: 'citations_delta', citation } });
const annotated = (annotation) => typed({ type: 'response.output_text.annotation.added', annotation });
const candidate = (fields, rest = {}) => frame({ candidates: [{ ...fields, finishReason: 'STOP' }], ...rest });
const completed = (response) => typed({ type: 'response.completed', response });
const cohereEnd = (usage?) => typed({ type: 'message-end', delta: { finish_reason: 'COMPLETE', usage } });
const interaction = (fields) =>
  frame({ event_type: 'interaction.completed', interaction: { status: 'completed', ...fields } });
const MESSAGE_STOP = typed({ type: 'message_stop' });

test.each([
  ['OpenAI', chat({ annotations: [{ type: 'url_citation', url_citation: { url, title } }] }) + STOP, [PAGE]],
  [
    'Perplexity',
    chat({}, {}, { citations: [url, 'https://b.example'], search_results: [{ url, title }] }) + STOP,
    [PAGE, { id: 'https://b.example', url: 'https://b.example' }],
  ],
  ['Zhipu', chat({}, {}, { web_search: [{ link: url, title }] }) + STOP, [PAGE]],
  ['Groq', chat({ executed_tools: [{ search_results: { results: [{ url, title }] } }] }) + STOP, [PAGE]],
  [
    'Responses',
    annotated({ type: 'url_citation', url, title }) +
      annotated({ type: 'file_path', file_id: 'made' }) +
      completed({
        output: [
          {
            type: 'message',
            content: [
              {
                text: 'x',
                annotations: [
                  { url, title },
                  { type: 'file_citation', file_id: 'f', filename: 'a.pdf' },
                ],
              },
            ],
          },
        ],
      }),
    [PAGE, { id: 'f', filename: 'a.pdf' }],
  ],
  [
    'Anthropic',
    cited({ type: 'web_search_result_location', url, title }) +
      cited({ type: 'search_result_location', source: url, title }) +
      cited({ type: 'page_location', document_index: 0, document_title: 'Manual', file_id: null }) +
      MESSAGE_STOP,
    [PAGE, { id: '0', title: 'Manual' }],
  ],
  ['Gemini grounding', candidate({ groundingMetadata: { groundingChunks: [{ web: { uri: url, title } }] } }), [PAGE]],
  [
    'Gemini recitation',
    candidate({ citationMetadata: { citationSources: [{ uri: url }, { startIndex: 1 }] } }),
    [{ id: url, url }],
  ],
  [
    'Gemini interactions',
    interaction({
      steps: [{ type: 'model_output', content: [{ type: 'text', text: 'x', annotations: [{ url, title }] }] }],
    }),
    [PAGE],
  ],
  [
    'Cohere',
    typed({
      type: 'citation-start',
      delta: { message: { citations: { sources: [{ id: 'doc:0', document: { title } }] } } },
    }) + cohereEnd(),
    [{ id: 'doc:0', title }],
  ],
  [
    'Dify',
    frame({
      event: 'message_end',
      task_id: 't',
      metadata: {
        retriever_resources: [1, 2].map((position) => ({ position, document_id: 'd', document_name: title })),
      },
    }),
    [{ id: 'd', title }],
  ],
  [
    'DashScope',
    frame({
      output: {
        text: 'x',
        finish_reason: 'stop',
        search_info: { search_results: [{ url, title }] },
        doc_references: [{ doc_id: 'd', doc_name: 'B' }],
      },
    }),
    [PAGE, { id: 'd', title: 'B' }],
  ],
])('the citations of %s become sources, each once', (_, body, sources) => {
  const { parts, extras, error } = decode(body);
  expect(error).toBeUndefined();
  expect(parts.filter(({ type }) => type === 'source')).toEqual(
    sources.map((source) => ({ type: 'source', ...source })),
  );
  if (_ !== 'Gemini interactions') expect(extras).not.toEqual([]);
});

const DETAILS = { input_tokens_details: { cached_tokens: 3 }, output_tokens_details: { reasoning_tokens: 4 } };
const USAGE = { input_tokens: 9, output_tokens: 8, ...DETAILS };

test.each([
  [
    'OpenAI',
    chat(
      {},
      {},
      {
        usage: {
          prompt_tokens: 9,
          completion_tokens: 8,
          prompt_tokens_details: { cached_tokens: 3 },
          completion_tokens_details: { reasoning_tokens: 4 },
        },
      },
    ) + STOP,
  ],
  ['Responses', completed({ usage: USAGE })],
  [
    'Anthropic',
    typed({ type: 'message_start', message: { usage: { input_tokens: 9, cache_read_input_tokens: 3 } } }) +
      typed({ type: 'message_delta', usage: { output_tokens: 8, output_tokens_details: { thinking_tokens: 4 } } }) +
      MESSAGE_STOP,
  ],
  [
    'Gemini',
    candidate(
      {},
      {
        usageMetadata: {
          promptTokenCount: 9,
          candidatesTokenCount: 8,
          cachedContentTokenCount: 3,
          thoughtsTokenCount: 4,
        },
      },
    ),
  ],
  [
    'Gemini interactions',
    interaction({
      usage: { total_input_tokens: 9, total_output_tokens: 8, total_cached_tokens: 3, total_thought_tokens: 4 },
    }),
  ],
  [
    'Cohere',
    typed({ type: 'message-start' }) +
      cohereEnd({ tokens: { input_tokens: 9, output_tokens: 8, reasoning_tokens: 4 }, cached_tokens: 3 }),
  ],
  ['DashScope', frame({ output: { text: 'x', finish_reason: 'stop' }, usage: USAGE })],
  ['Coze', frame({ usage: { input_count: 9, output_count: 8, ...DETAILS } }, 'conversation.chat.completed')],
  [
    'a relay',
    frame({
      type: 'finish',
      rawFinishReason: null,
      usage: { inputTokens: 9, outputTokens: 8, cachedTokens: 3, reasoningTokens: 4 },
    }),
  ],
])('%s reports cached and reasoning tokens', (_, body) => {
  expect(decode(body).usage).toEqual({ inputTokens: 9, outputTokens: 8, cachedTokens: 3, reasoningTokens: 4 });
});

test('a count that is not reported is absent', () => {
  const { usage } = decode(
    `${JSON.stringify({ response: '', done: true, prompt_eval_count: 9, eval_count: 8, prompt_eval_cached_count: 0 })}\n`,
  );
  expect(usage).toStrictEqual({ inputTokens: 9, outputTokens: 8, cachedTokens: 0 });
});

test('counts that come with every piece stay current through a long stream', () => {
  const chunk = (count) =>
    frame({
      candidates: [{ content: { parts: [{ text: 'x' }] } }],
      usageMetadata: { promptTokenCount: 9, thoughtsTokenCount: count },
    });
  const body = Array.from({ length: 200 }, (_, index) => chunk(index)).join('') + candidate({});
  expect(decode(body).usage.reasoningTokens).toBe(199);
});
