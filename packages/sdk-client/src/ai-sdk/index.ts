export { importUIMessages } from "./import-messages.js";
export { type ChatTransportOptions, createChatTransport } from "./transport.js";
export { loadUIMessages } from "./ui-messages.js";
export {
  type MidturnChat,
  type MidturnChatOptions,
  type QueuedMessage,
  useMidturnChat,
} from "./use-midturn-chat.js";
