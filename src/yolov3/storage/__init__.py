"""What is kept on disk: checkpoints, Darknet and .pth files, and writing any file safely."""
