export const STEP = { type: 'step' };
export const text = (text, part?) => ({ type: 'text', text, ...(part && { part }) });
export const call = (id, input = '{}') => ({ type: 'tool-call', id, name: 'look', arguments: input });
export const piece = (id, index, input = '{}') => ({ ...call(id, input), type: 'tool-delta', index });
export const result = (id, output, isError = false) => ({ type: 'tool-result', id, output, isError });
export const data = (id, value) => ({ type: 'data', name: 'status', id, value });
export const RESET = { type: 'reset', reason: 'retry' };
export const SOURCE = { type: 'source', id: 's', url: 'https://example.com/', title: 'Example' };
export const FILE = { type: 'file', mediaType: 'image/png', url: 'data:image/png;base64,AA==' };

/** Two steps, with a tool that works and one that fails. */
export const AGENT = [
  STEP,
  text('Let me '),
  text('look.'),
  piece('a', 0, '{"city":'),
  piece('a', 0, '"Oslo"}'),
  call('a', '{"city":"Oslo"}'),
  call('b'),
  data('d', 'working'),
  result('a', { degrees: 3 }),
  result('b', 'no signal', true),
  STEP,
  text('It is '),
  SOURCE,
  text('cold.'),
  FILE,
  data('d', 'done'),
];

export const AGENT_PARTS = [
  STEP,
  text('Let me look.'),
  call('a', '{"city":"Oslo"}'),
  call('b'),
  data('d', 'done'),
  result('a', { degrees: 3 }),
  result('b', 'no signal', true),
  STEP,
  text('It is cold.'),
  SOURCE,
  FILE,
];
