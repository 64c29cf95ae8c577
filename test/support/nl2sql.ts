import { frame } from './streams.ts';

export const NODES = ['get_rec_dataset', 'get_rec_dataset_info', 'generate_process'];

const named = (type, node, msg, task = -1) =>
  frame(`{"node": "${node}", "msg": ${JSON.stringify(msg)}, "task": ${task}}`, type);

export const started = (node) => named('message', node, `\n##开始执行<${node}>##\n`);
export const completed = (node) => named('message', node, `\n##执行完成<${node}>##\n`);
export const dict = (piece, node = 'generate_process', task = -1) => named('dict', node, piece, task);
export const failed = (message, node = 'generate_process') => named('error', node, message);
export const END = frame('{"status": "done", "answer": "[Done]"}', 'end');

export const OPENING =
  started(NODES[0]) + completed(NODES[0]) + started(NODES[1]) + completed(NODES[1]) + started(NODES[2]);
export const pipelineOf = (...pieces) =>
  OPENING + pieces.map((piece) => dict(piece)).join('') + completed(NODES[2]) + END;
