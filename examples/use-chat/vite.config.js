export { default } from "../react-chat/vite.config.js";
