# Its input comes only after the fiber has spoken. It ends by raising what it read.
spawn do
  sleep 1.millisecond
  puts "waiting"
end
raise gets.to_s
